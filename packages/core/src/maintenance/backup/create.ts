/** Makes a backup: a copy of the log at one moment, and of the snapshots and private folders as they were then. */
import { mkdir, mkdtemp, readdir, realpath, rename, rm } from "node:fs/promises"
import { basename, dirname, join, resolve } from "node:path"
import type { KnownEvent, StorageFailed } from "@heddle/contracts"
import * as Clock from "effect/Clock"
import * as Effect from "effect/Effect"
import type { ThreadState } from "../../domain/thread.ts"
import { ABSENT, syncFolder, unless } from "../../files/disk.ts"
import { fromText } from "../../files/paths.ts"
import { Database, type Query, query } from "../../store/Database.ts"
import { rootMessage, type StoreOpenError } from "../../store/errors.ts"
import { readEvents } from "../../store/log/events.ts"
import { connect } from "../../store/sqlite/connection.ts"
import { databaseFile, readOnlySqliteLayer, requireStore } from "../../store/sqlite/layer.ts"
import { keepGcOut } from "../../store/sqlite/lock.ts"
import { readThread } from "../../store/views/threads.ts"
import { folderOf } from "../../workspace/folders.ts"
import { gitSnapshots } from "../../workspace/git/layer.ts"
import { Snapshots } from "../../workspace/Snapshots.ts"
import { readNamedSnapshots } from "../gc/folders.ts"
import {
  attempt,
  BackupFailed,
  checkSnapshots,
  copyParts,
  DATABASE,
  FOLDERS,
  OBJECTS,
  PARTS,
  privatePathIn,
  seal,
  writeManifest,
} from "./parts.ts"

/** A folder as it was found by a run or a restore that then wrote there. */
interface Found {
  readonly at: string
  readonly folder: string
  readonly snapshot: string
}

const readSequences: Query<ReadonlyMap<string, number>> = query(
  (sql) => sql<{ id: string; sequence: number }>`SELECT id, state ->> '$.sequence' AS sequence FROM threads`,
).pipe(Effect.map((rows) => new Map(rows.map(({ id, sequence }) => [id, sequence]))))

const foundBy = (data: string, thread: ThreadState, event: KnownEvent): ReadonlyArray<Found> => {
  const { at } = event
  if (event.type === "restore.started") return [{ at, folder: folderOf(data, thread), snapshot: event.data.saved }]
  if (event.type !== "run.baselined" || event.data.snapshot === null) return []
  const settings = { ...thread.settings, worktreePath: event.data.worktreePath }
  return [{ at, folder: folderOf(data, { ...thread, settings }), snapshot: event.data.snapshot }]
}

/** Each writer records what it found before it writes, so the live log tells what a folder held at the sequences. */
const readLaterWriters = (data: string, copied: ReadonlyMap<string, number>): Query<ReadonlyArray<Found>> =>
  Effect.gen(function* () {
    const found: Array<Found> = []
    for (const [threadId, sequence] of yield* readSequences) {
      const after = copied.get(threadId) ?? 0
      const thread = sequence > after ? yield* readThread(threadId) : null
      if (thread === null) continue
      for (const event of yield* readEvents(threadId, after, sequence - after)) {
        found.push(...foundBy(data, thread, event))
      }
    }
    return found.sort((a, b) => a.at.localeCompare(b.at))
  })

/** Takes out of the backup's folders what was begun after its log ends. Gives a warning for each that it cannot. */
const rewindFolders = (backup: string, writers: ReadonlyArray<Found>): Effect.Effect<ReadonlyArray<string>> =>
  Effect.gen(function* () {
    const snapshots = yield* Snapshots
    const warnings: Array<string> = []
    const seen = new Set<string>()
    for (const { folder, snapshot: to } of writers) {
      const path = privatePathIn(backup, folder)
      if (path === undefined || seen.has(path)) continue
      seen.add(path)
      const copy = join(backup, path)
      yield* snapshots.capture(copy).pipe(
        Effect.flatMap(({ snapshot: from }) => (from === to ? Effect.void : snapshots.apply(copy, { from, to }))),
        Effect.catchAll(({ message }) =>
          Effect.sync(() => warnings.push(`The copy of ${folder} may hold changes newer than the log. ${message}`)),
        ),
      )
    }
    return warnings
  }).pipe(Effect.provide(gitSnapshots({ directory: join(backup, "snapshots"), exclude: [] })))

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
