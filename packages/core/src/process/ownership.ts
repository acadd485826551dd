/** Marks each program that Heddle starts, so that the next start can end those that a kill left behind. */
import { createHash } from "node:crypto"
import { statSync } from "node:fs"
import { setTimeout as sleep } from "node:timers/promises"
import { gitCeilings } from "../files/boundary.ts"
import { killFamily, type ProcessEntry, processTable, signal, thisProcess, trackFamily } from "./processTable.ts"

/*
 * Every program that Heddle starts carries `HEDDLE_AGENT_<data folder>=<this process>` in its environment, and hands it
 * on to its own children. So the record is made by the spawn itself: no crash comes between the two, it needs no room
 * on the disk, and it is gone with the process, so that neither a reused pid nor a reboot can mislead it.
 */

const digest = (...parts: ReadonlyArray<unknown>): string =>
  createHash("sha256").update(parts.join("/")).digest("hex").slice(0, 32)

/** Names a data folder by its lock file as a thing on the disk. A move keeps the name, and a copy gets another. */
export const markOf = (lockFile: string): string => {
  const { dev, ino, birthtimeNs } = statSync(lockFile, { bigint: true })
  return `HEDDLE_AGENT_${digest(dev, ino, birthtimeNs)}`
}

export const processKeyOf = ({ pid, startedAt }: Pick<ProcessEntry, "pid" | "startedAt">): string =>
  digest(pid, startedAt)

/** Of the data folders that this process owns. A program gets them all, since it is an orphan to all or to none. */
const marks = new Map<string, string>()

/** Marks the programs that start from now on, until the function that it gives is called. */
export const startMarking = (mark: string): (() => void) => {
  marks.set(mark, processKeyOf(thisProcess()))
  return () => marks.delete(mark)
}

/** As they stand in a program's environment. */
export const currentMarks = (): string => [...marks].map(([mark, owner]) => `${mark}=${owner}\n`).join("")

/** Whether the text has the mark, with an owner that is dead. One that has closed the data folder may still be at work. */
export const isOrphaned = (text: string, mark: string, living: ReadonlyArray<ProcessEntry>): boolean => {
  const owner = new RegExp(`${mark}=([0-9a-f]{32})`).exec(text)?.[1]
  return owner !== undefined && !living.some((entry) => processKeyOf(entry) === owner)
}

type Environment = Readonly<Record<string, string | undefined>>

/**
 * Options for `spawn` by which the next start finds the program, should Heddle be killed. It is detached, so that its
 * group holds no stranger, and so that Ctrl-C in a terminal reaches Heddle alone, which then ends it in order.
 * Its git does not look beyond the private folders.
 */
export const asOwned = (env: Environment = {}): { env: Environment; detached: boolean; windowsHide: true } => ({
  env: { ...env, ...gitCeilings(env.GIT_CEILING_DIRECTORIES), ...Object.fromEntries(marks) },
  detached: process.platform !== "win32",
  windowsHide: true,
})

const GRACE_MS = 1000
const PAUSE_MS = 20

/** An orphan may be what starts Heddle again, which must then spare itself, its group and its line. */
const withoutOwnLine = (table: ReadonlyArray<ProcessEntry>): ReadonlyArray<ProcessEntry> => {
  const self = table.find(({ pid }) => pid === process.pid)
  const line = new Set(self === undefined ? [] : [self])
  for (const { parent } of line) for (const other of table) if (other.pid === parent) line.add(other)
  return table.filter((entry) => !line.has(entry) && entry.group !== self?.group)
}

/** Ends the programs that a dead Heddle started for a data folder, and gives their number. */
export const endOrphans = async (mark: string): Promise<number> => {
  let everyone: ReadonlyArray<ProcessEntry> = []
  const survey = trackFamily(
    () => {
      everyone = processTable("any age")
      return withoutOwnLine(everyone)
    },
    ({ environment }) => isOrphaned(environment, mark, everyone),
  )

  // Twice, since one survey can miss a process in the middle of a fork or exec.
  survey()
  const orphans = survey()
  if (orphans.length === 0) return 0
  // A moment's warning lets a program such as git remove its lock files.
  for (const pid of orphans) signal(pid, "SIGTERM")
  const deadline = performance.now() + GRACE_MS
  while (performance.now() < deadline && survey().length > 0) await sleep(PAUSE_MS)
  await killFamily(survey)
  return orphans.length
}
