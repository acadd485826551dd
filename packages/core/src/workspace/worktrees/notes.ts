import { mkdir, readFile, rm } from "node:fs/promises"
import { dirname } from "node:path"
import * as Option from "effect/Option"
import * as Schema from "effect/Schema"
import { ABSENT, syncFolder, unless } from "../../files/disk.ts"
import { fromText } from "../../files/paths.ts"
import { replaceFile } from "../../files/replaceFile.ts"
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
export const providedNote = note("provided", Schema.Record({ key: Schema.String, value: Schema.String }), {})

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
