import { stat } from "node:fs/promises"
import { isPacked } from "./bytes.ts"
import { type Found, type Problem, recordsIn } from "./jsonl.ts"

/** Asks for the end of a session alone. Times are in milliseconds. */
export interface Tail {
  /** Records from before this time are passed over. */
  readonly since: number
  /** A turn that began before this time is given even if a later one took its place. */
  readonly keptUntil: number
  readonly cwd: string
}

const FIRST_WINDOW_BYTES = 32 * 1024

const timeIn = (found: Found | Problem): number =>
  found.type === "record" && !found.salvaged ? Date.parse(String(found.value.timestamp)) : Number.NaN

/** Whether every record since the time lies after the offset. */
const holdsAllSince = async (path: string, offset: number, since: number): Promise<boolean> => {
  let isOld = false
  for await (const found of recordsIn(path, offset)) {
    const time = timeIn(found)
    if (!isOld && time >= since) return false
    isOld ||= time < since
    // Claude Code may write old lines again just before a compaction, with their old times.
    if (found.type === "record" && found.value.subtype === "compact_boundary" && time >= since) return false
  }
  return isOld
}

/** The records that were written since a time. What is read follows their size, and not the file's. */
export async function* recordsSince(path: string, since: number): AsyncGenerator<Found | Problem> {
  const size = (await isPacked(path)) ? 0 : (await stat(path)).size
  let window = FIRST_WINDOW_BYTES
  while (window < size && !(await holdsAllSince(path, size - window, since))) window *= 4
  let begun = false
  for await (const found of recordsIn(path, Math.max(0, size - window))) {
    const time = timeIn(found)
    begun ||= time >= since
    if (begun && !(time < since)) yield found
  }
}
