import { readFile } from "node:fs/promises"
import { join } from "node:path"
import * as Effect from "effect/Effect"
import * as Schema from "effect/Schema"
import { ABSENT, syncFolder, unless } from "../../files/disk.ts"
import { fromText, toText } from "../../files/paths.ts"
import { replaceFile } from "../../files/replaceFile.ts"
import { attempt, type BackupFailed, BackupInvalid } from "./errors.ts"

/** Not `heddle.db`, so that nobody serves a backup as it lies, without what a restore does. */
export const DATABASE = "backup.db"
export const FOLDERS = ["folders", "worktrees"]
export const OBJECTS = "snapshots/objects"
/** Nothing reads or writes them now, but a backup of store format 1 has digests for them. */
const LEDGERS = "snapshots/ledgers"

/** All that a backup holds. The token and the config are not among them. */
export const PARTS = [DATABASE, ...FOLDERS, OBJECTS, LEDGERS]

const MANIFEST = "backup.json"

const Manifest = Schema.Struct({
  format: Schema.Literal(1),
  takenAt: Schema.String,
  /** Digests by path, with one character for each byte of the path. */
  files: Schema.Record({ key: Schema.String, value: Schema.String }).pipe(Schema.filter((files) => DATABASE in files)),
})
export type Manifest = typeof Manifest.Type

/** It is written last, and marks the backup as whole. */
export const writeManifest = async (backup: string, manifest: Manifest): Promise<void> => {
  await replaceFile(fromText(join(backup, MANIFEST)), Buffer.from(JSON.stringify(manifest, null, 1)), { mode: 0o600 })
  await syncFolder(fromText(backup))
}

export const readManifest = (backup: string): Effect.Effect<Manifest, BackupFailed | BackupInvalid> =>
  Effect.gen(function* () {
    const file = join(backup, MANIFEST)
    const text = yield* attempt(`read ${file}`, () => unless(ABSENT, readFile(file, "utf8")))
    if (text === undefined) {
      return yield* new BackupInvalid({
        message: `${backup} is not a whole backup: it has no ${MANIFEST}. Give a folder that heddle backup finished.`,
      })
    }
    return yield* Effect.mapError(
      Schema.decodeUnknown(Schema.parseJson(Manifest))(text),
      () =>
        new BackupInvalid({ message: `${file} is damaged, or from a later Heddle. Upgrade, or use another backup.` }),
    )
  })

export const checkDigests = (backup: string, { files }: Manifest, found: ReadonlyMap<string, string>) => {
  const [first, ...others] = Object.keys(files).filter((path) => found.get(path) !== files[path])
  if (first === undefined) return Effect.void
  const fault = `${toText(first)} ${found.has(first) ? "has changed" : "is missing"}`
  const more = others.length === 0 ? "" : `, and ${others.length} more differ`
  return new BackupInvalid({ message: `The backup ${backup} is damaged: ${fault}${more}. Use another copy of it.` })
}
