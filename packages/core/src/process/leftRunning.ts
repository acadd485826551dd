import { readlinkSync } from "node:fs"
import { uptime } from "node:os"
import { processKeyOf } from "./ownership.ts"
import { type ProcessEntry, processTable, readProc, thisProcess, trackFamily } from "./processTable.ts"

const LINUX = process.platform === "linux"

export interface Command extends Pick<ProcessEntry, "pid" | "startedAt"> {
  readonly name: string
}

/** Linux counts in hundredths of a second since the boot, and `ps` in whole seconds. */
const startOf = (startedAt: string): number =>
  LINUX ? Date.now() - uptime() * 1000 + Number(startedAt) * 10 : Date.parse(startedAt)

const TICK_MS = LINUX ? 20 : 1000

const startedSince = ({ startedAt }: ProcessEntry, time: number): boolean => startOf(startedAt) >= time - TICK_MS

export const stillRunning = (commands: ReadonlyArray<Command>): ReadonlyArray<Command> => {
  const table = commands.some(({ pid }) => isAlive(pid)) ? processTable("any age") : []
  return commands.filter(({ pid, startedAt }) =>
    table.some((entry) => entry.pid === pid && entry.startedAt === startedAt),
  )
}

/** Only Linux tells a process's working folder. */
const worksIn = (pid: number, folder: string): boolean => {
  try {
    return !LINUX || `${readlinkSync(`/proc/${pid}/cwd`)}/`.startsWith(folder)
  } catch {
    return false
  }
}

/** It changes when the process writes, or one of its children ends. Elsewhere than on Linux, it always does. */
const workOf = (pid: number): string => {
  if (!LINUX) return `${performance.now()}`
  const stat = readProc(`${pid}`, "stat")
  const [state, , , , , , , , childFaults] = stat.slice(stat.lastIndexOf(")") + 2).split(" ")
  return state === "Z" || stat === "" ? "ended" : `${childFaults} ${/syscw: \d+/.exec(readProc(`${pid}`, "io"))}`
}

const isAlive = (pid: number): boolean => {
  try {
    return process.kill(pid, 0)
  } catch {
    return false
  }
}

/** The commands that a thread's tool calls have left running in its folder, such as a build or a dev server. */
export class LeftRunning {
  #commands = new Map<number, Pick<ProcessEntry, "startedAt" | "parent"> & { readonly work: string }>()

  get count(): number {
    return this.#commands.size
  }

  /**
   * Adds those of Heddle's programs that have started in the folder, a real path with a slash after it, since the time.
   * An agent program is no command, and is known by being Heddle's own child. Says whether it found a new one.
   */
  search(folder: string, since: number): boolean {
    const table = processTable("since this process")
    const mark = `=${processKeyOf(thisProcess())}`
    const family = new Set(
      trackFamily(
        () => table,
        ({ environment }) => environment.includes(mark),
      )(),
    )
    const found = table.filter((entry) => {
      if (this.#commands.get(entry.pid)?.startedAt === entry.startedAt) return true
      const isCommand = family.has(entry.pid) && entry.pid !== process.pid && entry.parent !== process.pid
      return isCommand && startedSince(entry, since) && worksIn(entry.pid, folder)
    })
    const hasNew = found.some(({ pid }) => !this.#commands.has(pid))
    this.#commands = new Map(found.map(({ pid, startedAt, parent }) => [pid, { startedAt, parent, work: workOf(pid) }]))
    return hasNew
  }

  /** The living ones that no other of them has started, and that began in one of the periods. */
  leaders(periods: ReadonlyArray<{ readonly from: number; readonly to: number }>): ReadonlyArray<Command> {
    const begunAt = (time: number): boolean =>
      periods.some(({ from, to }) => from - TICK_MS <= time && time <= to + TICK_MS)
    const begun = new Map(
      [...this.#commands].filter(([pid, { startedAt }]) => isAlive(pid) && begunAt(startOf(startedAt))),
    )
    return [...begun].flatMap(([pid, { startedAt, parent }]) =>
      begun.has(parent) ? [] : { pid, startedAt, name: readProc(`${pid}`, "comm").trim() || "a command" },
    )
  }

  haveEnded(): boolean {
    return [...this.#commands.keys()].every((pid) => !isAlive(pid))
  }

  /** Whether any of them may have written a file since the last search. One that only sleeps or listens has not. */
  haveWorked(): boolean {
    return [...this.#commands].some(([pid, { work }]) => workOf(pid) !== work)
  }
}
