/** The notes beside a private folder: the state of its setup, and which of its files are no person's. */
import { lstat, mkdir, readdir, readFile, rm } from "node:fs/promises"
import { dirname, join } from "node:path"
import * as Option from "effect/Option"
import * as Schema from "effect/Schema"
import { ABSENT, hasCode, inBatches, replaceFile, syncFolder, UNREADABLE, unless } from "../../files/disk.ts"
import { type BytePath, fromText, toBytes } from "../../files/paths.ts"
import { recordFile } from "./record.ts"

/*
 * What Heddle knows of a private folder, in files beside its record. They are not in the log, since several threads
 * may work in one folder, and since the folder is judged after their logs have been erased.
 */

/** A file of JSON for each private folder. One that is absent or damaged reads as `blank`. */
const note = <A, I>(suffix: string, schema: Schema.Schema<A, I>, blank: A) => {
  const fileOf = (root: string): string => `${recordFile(root)}.${suffix}`
  const decode = Schema.decodeUnknownOption(Schema.parseJson(schema))
  return {
    read: async (root: string): Promise<A> =>
      Option.getOrElse(decode(await unless(ABSENT, readFile(fileOf(root), "utf8"))), () => blank),
    write: async (root: string, value: A): Promise<void> => {
      const file = fileOf(root)
      await mkdir(dirname(file), { recursive: true, mode: 0o700 })
      await replaceFile(fromText(file), Buffer.from(JSON.stringify(value)), { mode: 0o600 })
      await syncFolder(fromText(dirname(file)))
    },
    remove: (root: string): Promise<void> => rm(fileOf(root), { force: true }),
  }
}

const SetupState = Schema.Struct({
  succeeded: Schema.Boolean,
  /** The run whose setup has begun and not ended, with the folder as it found it. */
  open: Schema.NullOr(Schema.Struct({ runId: Schema.String, from: Schema.NullOr(Schema.String) })),
  /** What each setup, and `.worktreeinclude`, changed of the captured files. Oldest first. */
  steps: Schema.Array(Schema.Struct({ from: Schema.String, to: Schema.String })),
})
export type SetupState = typeof SetupState.Type

export const setupNote = note("setup", SetupState, { succeeded: false, open: null, steps: [] })

/** The files that a setup or `.worktreeinclude` added, by path from the top, with the stamp that it left on each. */
const providedNote = note("provided", Schema.Record({ key: Schema.String, value: Schema.String }), {})

const Versions = Schema.Struct({
  /** It began with them, a setup made them, or a merge took them to the parent. */
  copies: Schema.Array(Schema.String),
  /** Runs made them, of nothing that a person wrote there. */
  ofRuns: Schema.Array(Schema.String),
})

/** The versions of the folder's files that hold no person's only copy. A delete writes it. */
export const versionsNote = note("versions", Versions, { copies: [], ofRuns: [] })

export const removeNotes = async (root: string): Promise<void> => {
  for (const { remove } of [setupNote, providedNote, versionsNote]) await remove(root)
}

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
