/** Reads the system's table of processes, and follows or ends a family of them. */
import { execFileSync } from "node:child_process"
import { readdirSync, readFileSync } from "node:fs"
import { setTimeout as sleep } from "node:timers/promises"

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

const SWEEP_PAUSE_MS = 5
/** A process that is stuck in the kernel, or has become another user's, never goes. */
const MAX_SWEEPS = 100

export const signal = (pid: number, name: NodeJS.Signals): void => {
  try {
    process.kill(pid, name)
  } catch {
    // It has ended by itself.
  }
}

/** Gives the pids of a family as it is now. */
export type Survey = () => ReadonlyArray<number>

/**
 * Follows the processes that `isRoot` picks, their children and their groups. A member stays one when it loses its
 * parent. Whatever Heddle starts leads a new session, and no group can be joined from outside its session, so none
 * holds a stranger.
 */
export const trackFamily = (
  readTable: () => ReadonlyArray<ProcessEntry>,
  isRoot: (entry: ProcessEntry) => boolean,
): Survey => {
  let startTimes = new Map<number, string>()
  return () => {
    const table = readTable()
    const family = new Set(table.filter((entry) => startTimes.get(entry.pid) === entry.startedAt || isRoot(entry)))
    // Iterating a set also visits what is added on the way.
    for (const { pid, group } of family) {
      for (const other of table) if (other.parent === pid || other.group === group) family.add(other)
    }
    startTimes = new Map(Array.from(family, ({ pid, startedAt }) => [pid, startedAt]))
    return [...startTimes.keys()]
  }
}

/** Until two surveys in a row find nothing, since one can miss a process in the middle of a fork or exec. */
export const killFamily = async (survey: Survey): Promise<void> => {
  for (let sweeps = 0, empty = 0; sweeps < MAX_SWEEPS && empty < 2; sweeps++) {
    if (sweeps > 0) await sleep(SWEEP_PAUSE_MS)
    const members = survey()
    for (const pid of members) signal(pid, "SIGKILL")
    empty = members.length === 0 ? empty + 1 : 0
  }
}
