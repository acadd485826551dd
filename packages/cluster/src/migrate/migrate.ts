import { resolve } from "node:path"
import { StorageFailed } from "@heddle/contracts"
import {
  borrowDataFolder,
  Database,
  type Mismatch,
  query,
  queryOne,
  readNamedSnapshots,
  readOnlySqliteLayer,
  rebuildStore,
  requireStore,
  rootMessage,
  SqlExecutor,
  type StoreTotals,
  type Transaction,
  verifyPages,
  verifyStore,
} from "@heddle/core/ports"
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import { isNotSqlError } from "../postgres/errors.ts"
import { maintenanceLayer } from "../postgres/layer.ts"
import { copyLog } from "./copy.ts"
import { MigrationFailed } from "./errors.ts"
import { draftFolders, needsCopy } from "./folders.ts"

/** The store as the transaction at hand sees it, for work that would begin transactions of its own. */
const joinTransaction = (database: Database["Type"]): Effect.Effect<Layer.Layer<Database>, never, SqlExecutor> =>
  Effect.map(SqlExecutor, (executor) => {
    const joined: Transaction = (work) =>
      Effect.mapError(Effect.provideService(work, SqlExecutor, executor), (error) =>
        isNotSqlError(error) ? error : new StorageFailed({ message: rootMessage(error) }),
      )
    return Layer.succeed(Database, { ...database, read: joined, write: joined, writeAlone: joined })
  })

export interface Progress {
  readonly step: "check" | "files" | "copy" | "compare" | "project" | "verify"
  readonly done: number
  readonly total: number
}

export interface MigrateOptions {
  readonly data: string
  readonly url: string
  /** Where to copy the snapshots and the private folders. */
  readonly shared?: string | undefined
  readonly onProgress: (progress: Progress) => Effect.Effect<void>
}

export interface MigrationReport extends StoreTotals {
  /** Of the log, with its content and blobs. */
  readonly bytes: number
  /** Null if the snapshots and the private folders stayed in the data folder. */
  readonly shared: string | null
  readonly warnings: ReadonlyArray<string>
}

const requireEmpty = Effect.flatMap(
  queryOne((sql) => sql`(SELECT 1 FROM streams LIMIT 1) UNION (SELECT 1 FROM stagings LIMIT 1)`),
  (row) =>
    row === null
      ? Effect.void
      : new MigrationFailed({ message: "The target database already has threads. Give an empty one." }),
)

const requireSound = (mismatches: ReadonlyArray<Mismatch>): Effect.Effect<void, MigrationFailed> => {
  const [found] = mismatches
  if (found === undefined) return Effect.void
  const where = found.threadId === "" ? found.table : `${found.table} of thread "${found.threadId}"`
  return new MigrationFailed({
    message: `Nothing was migrated, because of a fault in ${where}: ${found.detail}. \`heddle verify\` tells whether the source has it.`,
  })
}

/**
 * Copies a data folder's store to an empty database. The copy and its checks are one transaction, so the database
 * holds either no thread or all of them, verified. Projections are made anew, and so fit a log whose paths have moved.
 */
export const migrateStore = (options: MigrateOptions) =>
  Effect.gen(function* () {
    const data = resolve(options.data)
    const tell = (step: Progress["step"], done = 0, total = 1) => options.onProgress({ step, done, total })

    yield* requireStore(data)
    yield* borrowDataFolder(data)
    const source = Context.get(yield* Layer.build(readOnlySqliteLayer(data)), Database)
    const target = Context.get(yield* Layer.build(maintenanceLayer({ url: options.url })), Database)
    yield* target.read(requireEmpty)
    const shared = options.shared !== undefined && (yield* needsCopy(data, options.shared)) ? options.shared : null

    // Rows that a bad page hides would be missing from both sides of the comparison.
    yield* tell("check")
    yield* Effect.catchTag(source.read(verifyPages), "BadPages", ({ mismatches }) => requireSound(mismatches))

    if (shared !== null) yield* tell("files")
    const folders = shared === null ? null : yield* draftFolders(data, shared, yield* source.read(readNamedSnapshots))

    const fill = Effect.gen(function* () {
      // Reading the source can keep the transaction waiting for longer than a server's write may.
      yield* query((sql) => sql`SET LOCAL idle_in_transaction_session_timeout = 0`)
      yield* requireEmpty
      const bytes = yield* copyLog(source, tell)
      if (folders !== null) yield* folders.relocate
      const uncommitted = yield* joinTransaction(target)
      yield* rebuildStore(uncommitted, (done, total) => tell("project", done, total))
      const { mismatches, ...totals } = yield* verifyStore(uncommitted, (done, total) => tell("verify", done, total))
      yield* requireSound(mismatches)
      return { ...totals, bytes }
    })
    // The files are in place before the commit, so that no store exists without them.
    const report: MigrationReport = yield* target.writeAlone(
      Effect.zipWith(Effect.interruptible(fill), folders?.publish ?? Effect.succeed([]), (filled, warnings) => ({
        ...filled,
        shared,
        warnings,
      })),
    )
    return report
  }).pipe(Effect.scoped)
