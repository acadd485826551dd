import { execFileSync } from "node:child_process"
import { readdirSync, readFileSync } from "node:fs"

export interface ProcessEntry {
  readonly pid: number
  readonly parent: number
  readonly group: number
  /** Tells this process from a later one with the same pid. */
  readonly startedAt: string
  /** Text that holds each `NAME=value` which it started with. */
  readonly environment: string
}

/** Empty for a process that has ended meanwhile, or is another user's. */
export const readProc = (pid: string, file: string): string => {
  try {
    return readFileSync(`/proc/${pid}/${file}`, "latin1")
  } catch {
    return ""
  }
}

const statOf = (pid: string) => {
  const stat = readProc(pid, "stat")
  // The program's name comes before these fields, and may hold spaces and brackets.
  const fields = stat.slice(stat.lastIndexOf(")") + 2).split(" ")
  return { state: fields[0], parent: Number(fields[1]), group: Number(fields[2]), startedAt: fields[19] }
}

/** What is older than this process cannot have come from it, and need not be looked into. */
type Age = "any age" | "since this process"

/** Slim Linux images have no `ps`. */
const fromProc = (age: Age): ReadonlyArray<ProcessEntry> => {
  const since = age === "any age" ? 0 : Number(statOf("self").startedAt)
  return readdirSync("/proc")
    .filter((name) => /^\d+$/.test(name))
    .flatMap((pid) => {
      const { state, parent, group, startedAt } = statOf(pid)
      if (startedAt === undefined || state === "Z" || Number(startedAt) < since) return []
      return { pid: Number(pid), parent, group, startedAt, environment: readProc(pid, "environ") }
    })
}

const fromPs = (): ReadonlyArray<ProcessEntry> => {
  const withEnvironment = process.platform === "darwin" ? "-E" : "-e"
  const args = ["-A", "-ww", withEnvironment, "-o", "pid=,ppid=,pgid=,stat=,lstart=,command="]
  return execFileSync("/bin/ps", args, { encoding: "latin1", env: {}, maxBuffer: Number.POSITIVE_INFINITY })
    .split("\n")
    .flatMap((line) => {
      const [, pid, parent, group, startedAt] =
        /^ *(\d+) +(\d+) +(\d+) +[^Z ]\S* +(\w{3} .{15} \d{4}) /.exec(line) ?? []
      if (startedAt === undefined) return []
      return { pid: Number(pid), parent: Number(parent), group: Number(group), startedAt, environment: line }
    })
}

/** The living processes. Empty where the system does not tell. */
export const processTable = (age: Age): ReadonlyArray<ProcessEntry> => {
  try {
    return process.platform === "linux" ? fromProc(age) : fromPs()
  } catch {
    return []
  }
}

export const thisProcess = (): Pick<ProcessEntry, "pid" | "startedAt"> => {
  const { pid } = process
  const self =
    process.platform === "linux" ? statOf("self") : processTable("any age").find((entry) => entry.pid === pid)
  return { pid, startedAt: self?.startedAt ?? "" }
}
