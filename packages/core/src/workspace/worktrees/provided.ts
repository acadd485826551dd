import { lstat, readdir } from "node:fs/promises"
import { join } from "node:path"
import { ABSENT, hasCode, inBatches, UNREADABLE } from "../../files/disk.ts"
import { type BytePath, fromText, toBytes } from "../../files/paths.ts"
import { providedNote } from "./notes.ts"

/** By path from the top of the private folder. A write changes a stamp. A move of the data folder does not. */
export type Stamps = ReadonlyMap<BytePath, string>

const UNKNOWN = "unreadable"

/** The stamps of all that lies at or under the paths, apart from the folders themselves. */
export const stampFiles = async (
  root: string,
  paths: ReadonlyArray<BytePath>,
  signal: AbortSignal,
): Promise<Stamps> => {
  const stamps = new Map<BytePath, string>()
  const queue = [...paths]
  await inBatches(queue, signal, async (path) => {
    const absolute = toBytes(join(fromText(root), path))
    try {
      const stats = await lstat(absolute, { bigint: true })
      if (!stats.isDirectory()) stamps.set(path, `${stats.size}:${stats.mtimeNs}`)
      else for (const name of await readdir(absolute, "latin1")) queue.push(join(path, name))
    } catch (error) {
      if (hasCode(error, UNREADABLE)) stamps.set(path, UNKNOWN)
      else if (!hasCode(error, ABSENT)) throw error
    }
  })
  return stamps
}

/** Notes the files that are new since `before`. One that somebody else had put there stays theirs. */
export const noteProvided = async (root: string, before: Stamps, after: Stamps): Promise<void> => {
  const earlier = new Map(Object.entries(await providedNote.read(root)))
  const wasNobodys = (path: BytePath) => !before.has(path) || before.get(path) === earlier.get(path)
  const provided = [...after].filter(([path, stamp]) => stamp !== UNKNOWN && wasNobodys(path))
  await providedNote.write(root, Object.fromEntries(provided))
}

/** Those of the paths that hold something other than what a setup or `.worktreeinclude` left there. */
export const notProvided = async (
  root: string,
  paths: ReadonlyArray<BytePath>,
  signal: AbortSignal,
): Promise<ReadonlyArray<BytePath>> => {
  const provided = new Map(Object.entries(await providedNote.read(root)))
  const stamps = await stampFiles(root, paths, signal)
  return [...stamps].flatMap(([path, stamp]) => (provided.get(path) === stamp ? [] : path)).sort()
}
