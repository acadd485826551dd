/** What a backup holds, and how its parts are copied, sealed with digests and checked. */
import { createHash } from "node:crypto"
import { setMaxListeners } from "node:events"
import { constants, createReadStream, existsSync } from "node:fs"
import { copyFile, mkdir, open, readdir, readFile, readlink, symlink, utimes } from "node:fs/promises"
import { join } from "node:path"
import * as Data from "effect/Data"
import * as Effect from "effect/Effect"
import * as Schema from "effect/Schema"
import { ABSENT, inBatches, inspect, replaceFile, syncFolder, unless } from "../../files/disk.ts"
import { type BytePath, fromText, toBytes, toText } from "../../files/paths.ts"
import { rootMessage } from "../../store/errors.ts"
import { Store } from "../../workspace/git/Store.ts"
import { isObjectId } from "../../workspace/git/tree.ts"

interface Explained {
  readonly message: string
}

export class BackupFailed extends Data.TaggedError("BackupFailed")<Explained> {}
export class BackupInvalid extends Data.TaggedError("BackupInvalid")<Explained> {}
export class DataFolderNotEmpty extends Data.TaggedError("DataFolderNotEmpty")<Explained> {}

/** File work. An interruption waits for it to stop, so that nothing is written after the clean-up. */
export const attempt = <A>(action: string, work: (signal: AbortSignal) => Promise<A>): Effect.Effect<A, BackupFailed> =>
  Effect.async<A, BackupFailed>((resume, signal) => {
    // Each file that is being read listens, and Node would warn of a leak from the eleventh.
    setMaxListeners(Number.POSITIVE_INFINITY, signal)
    const finished = work(signal).then(
      (value) => resume(Effect.succeed(value)),
      (failure) => resume(new BackupFailed({ message: `Could not ${action}: ${rootMessage(failure)}.` })),
    )
    return Effect.promise(() => finished)
  })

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

const namesIn = async (folder: BytePath): Promise<ReadonlyArray<BytePath>> =>
  (await unless(ABSENT, readdir(toBytes(folder), "latin1"))) ?? []

/** A failure that only means the original has gone meanwhile is none. */
const unlessGone = async (original: BytePath, work: Promise<unknown>): Promise<void> => {
  const done = await unless(
    ABSENT,
    work.then(() => true),
  )
  if (done === undefined && (await inspect(original)) !== undefined) await work
}

const copyEntry = async (from: BytePath, to: BytePath): Promise<ReadonlyArray<BytePath>> => {
  const stats = await inspect(from)
  const [source, target] = [toBytes(from), toBytes(to)]
  if (stats?.isDirectory()) {
    await mkdir(target, { recursive: true, mode: stats.mode | 0o700 })
    return namesIn(from)
  }
  if (stats?.isSymbolicLink()) {
    await unlessGone(
      from,
      readlink(source, "buffer").then((link) => symlink(link, target)),
    )
  } else if (stats?.isFile()) {
    await unlessGone(
      from,
      copyFile(source, target, constants.COPYFILE_FICLONE).then(() => utimes(target, stats.atime, stats.mtime)),
    )
  }
  return []
}

/** Copies the parts of `from` that exist, while others may write there. No link is followed, and sockets stay behind. */
export const copyParts = (from: string, to: string, parts: ReadonlyArray<string>, signal: AbortSignal) => {
  const paths = [...parts]
  return inBatches(paths, signal, async (path) => {
    for (const name of await copyEntry(`${fromText(from)}/${path}`, `${fromText(to)}/${path}`)) {
      paths.push(`${path}/${name}`)
    }
  })
}

const sealFile = async (file: Buffer, signal: AbortSignal): Promise<string> => {
  const hash = createHash("sha256")
  for await (const chunk of createReadStream(file, { signal })) hash.update(chunk)
  const handle = await open(file, "r")
  await handle.sync().finally(() => handle.close())
  return hash.digest("hex")
}

/** Syncs the parts to disk, and gives the digest of each file and the target of each link. */
export const seal = async (root: string, parts: ReadonlyArray<string>, signal: AbortSignal) => {
  const digests = new Map<BytePath, string>()
  const paths = [...parts]
  let bytes = 0
  await inBatches(paths, signal, async (path) => {
    const full = `${fromText(root)}/${path}`
    const stats = await inspect(full)
    if (stats?.isDirectory()) {
      for (const name of await namesIn(full)) paths.push(`${path}/${name}`)
      await syncFolder(full)
    } else if (stats?.isSymbolicLink()) {
      digests.set(path, `link:${await readlink(toBytes(full), "latin1")}`)
    } else if (stats?.isFile()) {
      digests.set(path, await sealFile(toBytes(full), signal))
      bytes += stats.size
    }
  })
  for (const folder of [`${root}/snapshots`, root]) await syncFolder(fromText(folder))
  return { digests, bytes }
}

const linesOf = (ids: ReadonlyArray<string>): Buffer => Buffer.from(ids.map((id) => `${id}\n`).join(""))

/** Gives the objects in `root` a git directory, and a warning if the named snapshots need any that it lacks. */
export const checkSnapshots = async (
  root: string,
  named: ReadonlyArray<string>,
  signal: AbortSignal,
): Promise<ReadonlyArray<string>> => {
  const ids = named.filter(isObjectId)
  if (ids.length === 0) return []
  const store = new Store(join(root, "snapshots"))
  await store.ensure()
  const roots = await store.run(["cat-file", "--batch-check"], { input: linesOf(ids), signal })
  let missing = roots.toString().match(/ missing$/gm)?.length ?? 0
  const args = ["rev-list", "--objects", "--quiet", "--ignore-missing", "--missing=print", "--stdin"]
  missing += (await store.run(args, { input: linesOf(ids), signal })).toString().match(/^\?/gm)?.length ?? 0
  if (missing === 0) return []
  return [
    `The data folder had already lost ${missing} of its snapshots' objects. Some checkpoints cannot restore files.`,
  ]
}

const PRIVATE = /^.*\/(folders\/[0-9a-f]{24})(\/.*)?$/s

/**
 * A path in a private folder as it reads from a data folder, if `root` has that folder. It goes by the
 * folder's name, since the log may know the data folder by any path that it has had.
 */
export const privatePathIn = (root: string, path: string): string | undefined => {
  const [, top, rest = ""] = PRIVATE.exec(path) ?? []
  if (top === undefined || !existsSync(join(root, top))) return undefined
  const inside = join(top, rest)
  return inside === top || inside.startsWith(`${top}/`) ? inside : undefined
}
