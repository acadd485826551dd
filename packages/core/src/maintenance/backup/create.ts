import { mkdir, mkdtemp, readdir, realpath, rename, rm } from "node:fs/promises"
import { basename, dirname, join, resolve } from "node:path"
import type { StorageFailed } from "@heddle/contracts"
import * as Clock from "effect/Clock"
import * as Effect from "effect/Effect"
import { ABSENT, syncFolder, unless } from "../../files/disk.ts"
import { fromText } from "../../files/paths.ts"
import { Database, type Query } from "../../store/Database.ts"
import { rootMessage, type StoreOpenError } from "../../store/errors.ts"
import { connect } from "../../store/sqlite/connection.ts"
import { keepGcOut } from "../../store/sqlite/gcLock.ts"
import { databaseFile, readOnlySqliteLayer, requireStore } from "../../store/sqlite/layer.ts"
import { readNamedSnapshots } from "../gc/needed.ts"
import { attempt, BackupFailed } from "./errors.ts"
import { copyParts, seal } from "./files.ts"
import { DATABASE, FOLDERS, OBJECTS, PARTS, writeManifest } from "./manifest.ts"
import { readLaterWriters, readSequences, rewindFolders } from "./rewind.ts"
import { checkSnapshots } from "./snapshots.ts"

export interface BackupReport {
  readonly path: string
  readonly takenAt: string
  readonly threads: number
  readonly files: number
  readonly bytes: number
  readonly warnings: ReadonlyArray<string>
}

const readIn = <A>(data: string, work: Query<A>) =>
  Effect.flatMap(Database, ({ read }) => read(work)).pipe(Effect.provide(readOnlySqliteLayer(data)))

/** One read transaction, which no writer waits for. Free pages, and what was erased from them, stay behind. */
const copyDatabase = (data: string, draft: string) =>
  Effect.flatMap(connect(databaseFile(data), true), ({ sql, run }) =>
    run(sql`VACUUM INTO ${databaseFile(draft)}`),
  ).pipe(
    Effect.catchTag(
      "SqlError",
      (failure) => new BackupFailed({ message: `Could not copy the database: ${rootMessage(failure)}.` }),
    ),
    Effect.scoped,
  )

/** The real path of `path`, of which only the beginning need exist. */
const realPlace = async (path: string): Promise<string> =>
  (await unless(ABSENT, realpath(path))) ?? join(await realPlace(dirname(path)), basename(path))

const makeDraft = (data: string, path: string) =>
  attempt(`make a backup at ${path}`, async () => {
    if (`${await realPlace(path)}/`.startsWith(`${await realpath(data)}/`)) {
      throw new Error("that is inside the data folder. Choose a place outside it")
    }
    if ((await unless(["ENOENT"], readdir(path)))?.length) throw new Error("that folder is not empty. Name a new one")
    await mkdir(dirname(path), { recursive: true })
    return mkdtemp(`${path}.partial-`)
  })

/** The log comes first. A snapshot is on disk before the log names it, so a later copy of the objects holds them all. */
const fill = (data: string, draft: string) =>
  Effect.gen(function* () {
    const takenAt = new Date(yield* Clock.currentTimeMillis).toISOString()
    const copy = (...parts: ReadonlyArray<string>) =>
      attempt(`copy ${parts.join(" and ")}`, (signal) => copyParts(data, draft, parts, signal))

    yield* copyDatabase(data, draft)
    const [sequences, named] = yield* readIn(draft, Effect.all([readSequences, readNamedSnapshots]))
    yield* copy(...FOLDERS)
    const writers = yield* readIn(data, readLaterWriters(data, sequences))
    yield* copy(OBJECTS)
    const unrewound = yield* rewindFolders(draft, writers)
    const lost = yield* attempt("check the snapshots", (signal) => checkSnapshots(draft, named, signal))

    return yield* attempt("finish the backup", async (signal) => {
      // The rewind left these, and they speak of the draft's own paths.
      await rm(join(draft, "snapshots/indexes"), { recursive: true, force: true })
      await rename(databaseFile(draft), join(draft, DATABASE))
      const { digests, bytes } = await seal(draft, PARTS, signal)
      await writeManifest(draft, { format: 1, takenAt, files: Object.fromEntries(digests) })
      return { takenAt, threads: sequences.size, files: digests.size, bytes, warnings: [...unrewound, ...lost] }
    })
  })

/** Copies a data folder, served or not, to a new folder. That gets its name only once it is whole and on disk. */
export const createBackup = (
  dataFolder: string,
  destination: string,
): Effect.Effect<BackupReport, StoreOpenError | StorageFailed | BackupFailed> =>
  Effect.gen(function* () {
    const [data, path] = [resolve(dataFolder), resolve(destination)]
    yield* requireStore(data)
    yield* keepGcOut(data)
    const draft = yield* Effect.acquireRelease(makeDraft(data, path), (left) =>
      Effect.ignore(attempt(`remove ${left}`, () => rm(left, { recursive: true, force: true }))),
    )
    const report = yield* fill(data, draft)
    yield* attempt(`name the backup ${path}`, async () => {
      await rename(draft, path)
      await syncFolder(fromText(dirname(path)))
    })
    return { path, ...report }
  }).pipe(Effect.scoped)
