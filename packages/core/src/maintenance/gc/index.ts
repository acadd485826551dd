import { join, resolve } from "node:path"
import type { StorageFailed } from "@heddle/contracts"
import * as Effect from "effect/Effect"
import type * as Layer from "effect/Layer"
import { Database, inDialect } from "../../store/Database.ts"
import { finishErasures } from "../../store/erase.ts"
import type { StoreOpenError } from "../../store/errors.ts"
import { keepBackupsOut } from "../../store/sqlite/gcLock.ts"
import { requireStore, sqliteLayer } from "../../store/sqlite/layer.ts"
import { readUserFolders } from "../../store/views/userFolders.ts"
import { runJob } from "../../workspace/git/job.ts"
import { defaultLimits } from "../../workspace/git/limits.ts"
import { Store } from "../../workspace/git/Store.ts"
import type { SnapshotError } from "../../workspace/Snapshots.ts"
import { relinkWorktrees } from "../../workspace/worktrees/links.ts"
import { sweepBlobs } from "./database.ts"
import { type SweepOptions, type SweptFolders, sweepFolders } from "./folders.ts"
import { readNamedSnapshots, readUsedFolders } from "./needed.ts"
import { sweepObjects } from "./objects.ts"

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
