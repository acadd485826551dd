import { existsSync } from "node:fs"
import { dirname, join } from "node:path"
import { SqlError } from "@effect/sql/SqlError"
import type { StorageFailed } from "@heddle/contracts"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import type * as Scope from "effect/Scope"
import { Database, SqlExecutor, type Transaction } from "../Database.ts"
import {
  damageMessage,
  isDamage,
  rootMessage,
  type StoreOpenError,
  StoreTooNew,
  StoreUnreadable,
  storageFailure,
} from "../errors.ts"
import { type Connection, connect, sizeOf, unreadable } from "./connection.ts"
import { rewriteIndex } from "./fts.ts"
import { lockDataFolder } from "./lock.ts"
import { migrations } from "./migrations.ts"
import { refuseIfOnPostgres } from "./postgresMark.ts"
import { guardStore, type StoreGuard } from "./rescue.ts"

/** Every page size is a multiple of this. */
const SMALLEST_PAGE = 512

/**
 * Why a file that SQLite would take for a new database is not one, or null. SQLite would write over it, and delete
 * the write-ahead log beside it.
 */
const lostContent = (filename: string): string | null => {
  const size = sizeOf(filename)
  if (size >= SMALLEST_PAGE) return null
  if (size > 0) return "it is too short for a database"
  if (sizeOf(`${filename}-wal`) > 0) return "it is empty or missing, but its write-ahead log is not"
  const wasUsed = ["snapshots", "folders"].some((name) => existsSync(join(dirname(filename), name)))
  return wasUsed && existsSync(filename) ? "it is empty, but the data folder has been used" : null
}

/** SQLite notices whole pages that are missing, but reads the rest of a cut one as zeros. The log may still hold it. */
const endsInsidePage = (filename: string, pageSize: number): boolean =>
  sizeOf(filename) % pageSize !== 0 && sizeOf(`${filename}-wal`) === 0

/** "HDDL", which tells a Heddle store from any other SQLite file. */
const APPLICATION_ID = 0x4844444c

export const databaseFile = (data: string): string => join(data, "heddle.db")

const foreign = (filename: string): StoreUnreadable =>
  new StoreUnreadable({ message: `${filename} is not a Heddle store. Choose another data folder.` })

const cutShort = (filename: string, cause: string): StoreUnreadable =>
  new StoreUnreadable({ message: damageMessage(filename, cause) })

/** Reads the format through a read-only connection, so that a store which is refused stays untouched. */
const formatOf = (filename: string): Effect.Effect<number, StoreTooNew | StoreUnreadable> =>
  Effect.gen(function* () {
    const loss = lostContent(filename)
    if (loss !== null) return yield* cutShort(filename, loss)
    if (!existsSync(filename)) return 0
    const { sql, run } = yield* connect(filename, true)
    const [header] = yield* run(sql<{ format: number; application: number; tables: number; pageSize: number }>`
      SELECT user_version AS format, application_id AS application, (SELECT count(*) FROM sqlite_schema) AS tables,
        page_size AS pageSize
      FROM pragma_user_version, pragma_application_id, pragma_page_size`).pipe(
      Effect.mapError((failure) =>
        rootMessage(failure) === "file is not a database" ? foreign(filename) : unreadable(filename, failure),
      ),
    )
    // A first start that was killed before its migration leaves a file with nothing in it.
    if (header === undefined || [header.format, header.application, header.tables].every((count) => count === 0))
      return 0
    if (header.application !== APPLICATION_ID) return yield* foreign(filename)
    if (endsInsidePage(filename, header.pageSize)) return yield* cutShort(filename, "it was cut short")
    if (header.format > migrations.length) {
      return yield* new StoreTooNew({
        message: `${filename} has format ${header.format}, and this Heddle reads up to format ${migrations.length}. Upgrade Heddle; the store was not changed.`,
      })
    }
    return header.format
  }).pipe(Effect.scoped)

/** The format of the data folder's store, for work that must not create one. */
export const requireStore = (data: string): Effect.Effect<number, StoreTooNew | StoreUnreadable> =>
  Effect.filterOrFail(
    Effect.zipRight(refuseIfOnPostgres(data), formatOf(databaseFile(data))),
    (format) => format > 0,
    () => new StoreUnreadable({ message: `There is no store in ${data}. Check the data folder.` }),
  )

/** A rewrite blocks every command, so a larger store leaves it to `heddle gc`. */
const SMALL_STORE_BYTES = 16 * 2 ** 20

/** `secure_delete` misses the copies that rows left behind when SQLite moved them between pages. */
const vacuumIfSmall = (
  { sql, run, execute }: Connection,
  first: Effect.Effect<unknown>,
): Effect.Effect<unknown, SqlError> =>
  Effect.flatMap(
    run(sql<{ bytes: number }>`SELECT page_count * page_size AS bytes FROM pragma_page_count, pragma_page_size`),
    ([size]) =>
      size !== undefined && size.bytes <= SMALL_STORE_BYTES ? Effect.zipRight(first, execute("VACUUM")) : Effect.void,
  )

/** It waits for no reader, such as a backup, since SQLite would block the whole process meanwhile. */
const emptyWal = ({ sql, run, execute }: Connection) =>
  execute("PRAGMA busy_timeout = 0").pipe(
    Effect.zipRight(run(sql<{ busy: number }>`PRAGMA wal_checkpoint(TRUNCATE)`)),
    Effect.ensuring(Effect.ignore(execute("PRAGMA busy_timeout = 5000"))),
  )

const isNotSqlError = <E>(error: E): error is Exclude<E, SqlError> => !(error instanceof SqlError)

/** For a connection that acknowledges nothing. */
const unguarded: StoreGuard = { beforeWrite: Effect.void, afterWrite: Effect.void, untilTouched: Effect.never }

const transactions = (
  connection: Connection,
  filename: string,
  guard: StoreGuard,
): Effect.Effect<Database["Type"], never, Scope.Scope> =>
  Effect.gen(function* () {
    const oneAtATime = yield* Effect.makeSemaphore(1)
    // A store that is lost while Heddle is idle is saved too, before a kill could take it.
    yield* guard.untilTouched.pipe(
      Effect.zipRight(oneAtATime.withPermits(1)(guard.beforeWrite)),
      Effect.forever,
      Effect.ignore,
      Effect.interruptible,
      Effect.forkScoped,
    )
    const { execute } = connection
    /** A write could spread damage, and take away what might still be saved. So none follows once some is seen. */
    let damage: StorageFailed | null = null
    const explained = (error: unknown): StorageFailed => {
      const failure = storageFailure(filename, error)
      if (isDamage(error)) damage ??= failure
      return failure
    }
    const transaction =
      (begin: Effect.Effect<unknown, SqlError>): Transaction =>
      (work) =>
        begin.pipe(
          Effect.zipRight(Effect.provideService(work, SqlExecutor, connection)),
          Effect.zipLeft(execute("COMMIT")),
          // It fails if SQLite has rolled back by itself, as it does on a full disk.
          Effect.onError(() => Effect.ignore(execute("ROLLBACK"))),
          Effect.mapError((error) => (isNotSqlError(error) ? error : explained(error))),
          Effect.uninterruptible,
        )
    const inTurn =
      (run: Transaction): Transaction =>
      (work) =>
        oneAtATime.withPermits(1)(run(work))
    const write: Transaction = (work) =>
      guard.beforeWrite.pipe(
        Effect.zipRight(Effect.suspend(() => damage ?? transaction(execute("BEGIN IMMEDIATE"))(work))),
        Effect.zipLeft(guard.afterWrite),
        Effect.uninterruptible,
      )
    const dropOldVersions = Effect.ignore(vacuumIfSmall(connection, Effect.ignore(write(rewriteIndex)))).pipe(
      Effect.zipRight(emptyWal(connection)),
      Effect.match({ onSuccess: ([result]) => result?.busy === 0, onFailure: () => false }),
      (dropping) => Effect.suspend(() => (damage === null ? dropping : Effect.succeed(false))),
      (dropping) => Effect.orElseSucceed(Effect.zipRight(guard.beforeWrite, dropping), () => false),
      oneAtATime.withPermits(1),
    )
    const read = inTurn(transaction(execute("BEGIN")))
    return { read, write: inTurn(write), writeAlone: inTurn(write), windDown: Effect.void, dropOldVersions }
  })

/** The store of a data folder, locked and migrated. */
export const sqliteLayer = (data: string): Layer.Layer<Database, StoreOpenError> =>
  Layer.scoped(
    Database,
    Effect.gen(function* () {
      const filename = databaseFile(data)
      yield* lockDataFolder(data)
      yield* refuseIfOnPostgres(data)
      const format = yield* formatOf(filename)
      const connection = yield* connect(filename, false)
      const { write } = yield* transactions(connection, filename, unguarded)

      // A typical reply fills half of a 4 KB page, and wastes the rest.
      const pragmas = ["page_size = 8192", "journal_mode = WAL", "synchronous = FULL", "fullfsync = ON"]
      // Always on, since each update of a row frees a copy of it that a later delete could not find.
      pragmas.push("secure_delete = ON")
      // Busy threads rewrite the same pages, and a checkpoint copies each once, however long the log has grown.
      pragmas.push("wal_autocheckpoint = 4000")
      const configure = Effect.forEach(pragmas, (pragma) => connection.execute(`PRAGMA ${pragma}`))
      const migrate = Effect.forEach(migrations.slice(format), (statements, index) => {
        const stamps = [`PRAGMA application_id = ${APPLICATION_ID}`, `PRAGMA user_version = ${format + index + 1}`]
        return write(Effect.forEach([...statements, ...stamps], connection.execute))
      })
      const guard = yield* Effect.zipRight(configure, migrate).pipe(
        Effect.zipRight(guardStore(connection, filename)),
        Effect.mapError((failure) =>
          failure._tag === "StorageFailed"
            ? new StoreUnreadable({ message: failure.message })
            : unreadable(filename, failure),
        ),
      )
      return yield* transactions(connection, filename, guard)
    }),
  )

/** The store for reading only. It takes no lock, so it works beside a running server. */
export const readOnlySqliteLayer = (data: string): Layer.Layer<Database, StoreOpenError> =>
  Layer.scoped(
    Database,
    Effect.gen(function* () {
      const filename = databaseFile(data)
      const format = yield* requireStore(data)
      if (format < migrations.length) {
        return yield* new StoreUnreadable({
          message: `${filename} has an older format. Start Heddle once to migrate it.`,
        })
      }
      return yield* Effect.flatMap(connect(filename, true), (connection) =>
        transactions(connection, filename, unguarded),
      )
    }),
  )
