import { createHash } from "node:crypto"
import { statSync } from "node:fs"
import { gitCeilings } from "../files/boundary.ts"
import { type ProcessEntry, thisProcess } from "./processTable.ts"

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

export const identityOf = ({ pid, startedAt }: Pick<ProcessEntry, "pid" | "startedAt">): string =>
  digest(pid, startedAt)

/** Of the data folders that this process owns. A program gets them all, since it is an orphan to all or to none. */
const marks = new Map<string, string>()

/** Marks the programs that start from now on, until the function that it gives is called. */
export const startMarking = (mark: string): (() => void) => {
  marks.set(mark, identityOf(thisProcess()))
  return () => marks.delete(mark)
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
