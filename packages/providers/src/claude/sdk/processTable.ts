import { execFile } from "node:child_process"
import { readdir, readFile } from "node:fs/promises"
import { promisify } from "node:util"

export interface ProcessEntry {
  readonly pid: number
  readonly parent: number
  readonly group: number
  /** Tells this process from a later one with the same pid. */
  readonly startedAt: string
}

/** Slim Linux images have no `ps`. */
const fromProc = async (): Promise<ReadonlyArray<ProcessEntry>> => {
  const entries: Array<ProcessEntry> = []
  for (const name of await readdir("/proc")) {
    const stat = /^\d+$/.test(name) ? await readFile(`/proc/${name}/stat`, "latin1").catch(() => null) : null
    if (stat === null) continue
    // The program's name comes before these fields, and may hold spaces and brackets.
    const fields = stat.slice(stat.lastIndexOf(")") + 2).split(" ")
    entries.push({
      pid: Number(name),
      parent: Number(fields[1]),
      group: Number(fields[2]),
      startedAt: fields[19] ?? "",
    })
  }
  return entries
}

const fromPs = async (): Promise<ReadonlyArray<ProcessEntry>> => {
  const { stdout } = await promisify(execFile)("ps", ["-A", "-o", "pid=,ppid=,pgid=,lstart="])
  return stdout
    .trim()
    .split("\n")
    .map((line) => {
      const [pid, parent, group, ...started] = line.trim().split(/\s+/)
      return { pid: Number(pid), parent: Number(parent), group: Number(group), startedAt: started.join(" ") }
    })
}

/** Empty where the system does not tell. */
export const processTable = (): Promise<ReadonlyArray<ProcessEntry>> =>
  (process.platform === "linux" ? fromProc() : fromPs()).catch(() => [])
