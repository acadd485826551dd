/** `heddle gc`: frees the folders, snapshot objects and blobs that no thread needs. */
import { lstat, readdir, rm } from "node:fs/promises"
import { join, resolve } from "node:path"
import type { StorageFailed } from "@heddle/contracts"
import * as Effect from "effect/Effect"
import type * as Layer from "effect/Layer"
import { ABSENT, inBatches, syncFolder, unless } from "../../files/disk.ts"
import { fromText } from "../../files/paths.ts"
import { Database, inDialect, type Query, query } from "../../store/Database.ts"
import { finishErasures } from "../../store/erase.ts"
import type { StoreOpenError } from "../../store/errors.ts"
import { requireStore, sqliteLayer } from "../../store/sqlite/layer.ts"
import { keepBackupsOut } from "../../store/sqlite/lock.ts"
import { readUserFolders } from "../../store/views/threads.ts"
import { type Job, runJob } from "../../workspace/git/job.ts"
import { defaultLimits } from "../../workspace/git/limits.ts"
import { Store } from "../../workspace/git/Store.ts"
import { isObjectId } from "../../workspace/git/tree.ts"
import type { SnapshotError } from "../../workspace/Snapshots.ts"
import { relinkWorktrees } from "../../workspace/worktrees/links.ts"
import { readNamedSnapshots, readUsedFolders, type SweepOptions, type SweptFolders, sweepFolders } from "./folders.ts"

/** Only the keys that hold an id count, not a message that quotes one. */
const BLOB_KEYS = ["blobId", "outputBlobId", "inputBlobId", "changesBlobId"]

/** Frees the blobs that no content names. */
export const sweepBlobs = (dryRun: boolean): Query<{ readonly count: number; readonly bytes: number }> =>
  query((sql, { blobIdsUnder }) => {
    const unnamed = sql`id IN (SELECT id FROM blobs EXCEPT ${blobIdsUnder(BLOB_KEYS)})`
    return dryRun
      ? sql<{ bytes: number }>`SELECT length(data) AS bytes FROM blobs WHERE ${unnamed}`
      : sql<{ bytes: number }>`DELETE FROM blobs WHERE ${unnamed} RETURNING length(data) AS bytes`
  }).pipe(Effect.map((rows) => ({ count: rows.length, bytes: rows.reduce((total, { bytes }) => total + bytes, 0) })))

const namesIn = async (folder: string): Promise<ReadonlyArray<string>> => (await unless(ABSENT, readdir(folder))) ?? []

const looseObjects = async (objects: string): Promise<Set<string>> => {
  const ids = new Set<string>()
  for (const prefix of await namesIn(objects)) {
    if (prefix.length !== 2) continue
    for (const rest of await namesIn(join(objects, prefix))) if (isObjectId(prefix + rest)) ids.add(prefix + rest)
  }
  return ids
}

/** A snapshot that is already gone keeps nothing. One that is damaged fails, since what it needs is unknown. */
async function* reachable(store: Store, snapshots: ReadonlyArray<string>, signal: AbortSignal) {
  const input = Buffer.from(snapshots.flatMap((id) => (isObjectId(id) ? `${id}\n` : [])).join(""))
  if (input.length === 0) return
  const args = ["rev-list", "--objects", "--no-object-names", "--ignore-missing", "--missing=allow-any", "--stdin"]
  let partial = ""
  for await (const chunk of store.stream(args, { input, signal })) {
    const lines = `${partial}${chunk}`.split("\n")
    partial = lines.pop() ?? ""
    yield lines
  }
}

/** Frees the objects that none of the snapshots holds. Nothing else may be using the store. */
export const sweepObjects = async (store: Store, snapshots: ReadonlyArray<string>, dryRun: boolean, job: Job) => {
  const objects = join(store.directory, "objects")
  const garbage = await looseObjects(objects)
  if (garbage.size === 0) return { objects: 0, bytes: 0 }
  for await (const ids of reachable(store, snapshots, job.signal)) {
    job.extend()
    for (const id of ids) garbage.delete(id)
  }

  if (!dryRun && garbage.size > 0) await dropIndexes(store)
  let bytes = 0
  await inBatches([...garbage], job.signal, async (id) => {
    job.extend()
    const path = join(objects, id.slice(0, 2), id.slice(2))
    const { size } = await lstat(path)
    bytes += size
    if (!dryRun) await rm(path)
  })
  return { objects: garbage.size, bytes }
}

/** A kept index vouches for the objects that it lists, so it must be gone for good before any of them is. */
const dropIndexes = async (store: Store): Promise<void> => {
  const indexes = join(store.directory, "indexes")
  for (const name of await namesIn(indexes)) await rm(join(indexes, name))
  await syncFolder(fromText(indexes))
}

/** What was freed, or in a dry run what would be. */
export interface Garbage {
  readonly snapshots: { readonly objects: number; readonly bytes: number }
  readonly blobs: { readonly count: number; readonly bytes: number }
  readonly folders: SweptFolders
  /** How much the database shrank, blobs included. A dry run gives an estimate. */
  readonly databaseBytes: number
}

const readSize = inDialect((dialect) => dialect.readSize)

const collect = (
  data: string,
  options: SweepOptions,
): Effect.Effect<Garbage, StorageFailed | SnapshotError, Database> =>
  Effect.gen(function* () {
    const { dryRun } = options
    const { read, write } = yield* Database
    const store = new Store(join(data, "snapshots"))

    if (!dryRun) yield* finishErasures
    // Git judges a worktree through its links, which a move breaks.
    yield* relinkWorktrees(data, read(readUserFolders))
    const { snapshots: ofSetups, ...folders } = yield* sweepFolders(data, yield* read(readUsedFolders(data)), options)
    const named = [...(yield* read(readNamedSnapshots)), ...ofSetups]
    const snapshots = yield* runJob("free snapshots", defaultLimits.timeoutMs, (job) =>
      sweepObjects(store, named, dryRun, job),
    )

    const before = yield* read(readSize)
    const blobs = yield* write(sweepBlobs(dryRun))
    if (dryRun) return { snapshots, blobs, folders, databaseBytes: blobs.bytes + before.freeBytes }
    yield* read(inDialect((dialect) => dialect.compact))
    return { snapshots, blobs, folders, databaseBytes: Math.max(0, before.bytes - (yield* read(readSize)).bytes) }
  })

/**
 * Frees what no thread needs. It holds the data folder's lock, and can be repeated after stopping anywhere.
 * A `store` stands in for SQLite. It must keep other writers out, and `data` is then where its files are.
 */
export const collectGarbage = (
  data: string,
  { dryRun = false, ignored = false, discard = [] }: Partial<SweepOptions> = {},
  store?: Layer.Layer<Database, StoreOpenError>,
): Effect.Effect<Garbage, StoreOpenError | StorageFailed | SnapshotError> =>
  Effect.gen(function* () {
    if (store === undefined) yield* Effect.zipRight(requireStore(data), keepBackupsOut(data))
    return yield* Effect.provide(collect(resolve(data), { dryRun, ignored, discard }), store ?? sqliteLayer(data))
  }).pipe(Effect.scoped)
