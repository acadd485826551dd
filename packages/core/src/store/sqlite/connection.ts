/** Opens a SQLite file, and gives the SQL that is particular to SQLite. */
import { closeSync, openSync, statSync } from "node:fs"
import * as Reactivity from "@effect/experimental/Reactivity"
import type * as SqlConnection from "@effect/sql/SqlConnection"
import { SqlError } from "@effect/sql/SqlError"
import { type Constructor, type Fragment, unsafeFragment } from "@effect/sql/Statement"
import * as SqliteClient from "@effect/sql-sqlite-node/SqliteClient"
import * as Effect from "effect/Effect"
import type * as Scope from "effect/Scope"
import { query, queryOne, type SqlExecutor } from "../Database.ts"
import type { Dialect } from "../dialect.ts"
import { damageMessage, isDamage, isNoRoom, rootMessage, StoreUnreadable } from "../errors.ts"
import { ftsIndex, rewriteIndex } from "./fts.ts"

const valueAt = (column: string, path: string): Fragment => unsafeFragment(`${column} ->> '$.${path}'`)

/** The search index is a projection, and has a check of its own. */
const readBadPages: Dialect["readBadPages"] = query(
  (sql) => sql<{ integrity_check: string }>`PRAGMA integrity_check`,
).pipe(
  Effect.map((rows) => rows.map((row) => row.integrity_check).filter((line) => line !== "ok" && !/fts5/i.test(line))),
  Effect.catchIf(isDamage, (failure) => Effect.succeed([rootMessage(failure)])),
)

export const sizeOf = (file: string): number => statSync(file, { throwIfNoEntry: false })?.size ?? 0

const readSize = (filename: string): Dialect["readSize"] =>
  queryOne(
    (sql) =>
      sql<{ bytes: number }>`SELECT freelist_count * page_size AS bytes FROM pragma_freelist_count, pragma_page_size`,
  ).pipe(Effect.map((free) => ({ bytes: sizeOf(filename) + sizeOf(`${filename}-wal`), freeBytes: free?.bytes ?? 0 })))

const compact: Dialect["compact"] = Effect.zipRight(
  rewriteIndex,
  Effect.forEach(["COMMIT", "VACUUM", "PRAGMA wal_checkpoint(TRUNCATE)", "BEGIN"], (text) =>
    query((sql) => sql.unsafe(text)),
  ),
)

const sqliteDialect = (sql: Constructor, filename: string): Dialect => ({
  textAt: valueAt,
  integerAt: valueAt,
  objectIn: (column) => unsafeFragment(column),
  withEntry: (column, key, value) =>
    sql`json_patch(coalesce(${sql.literal(column)}, '{}'), json_object(${key}, ${value}))`,
  entriesOf: (column) => unsafeFragment(`json_each(${column})`),
  tableOf: (values) => sql`json_each(${JSON.stringify(values)})`,
  lookUp: (table, alias, condition) => sql`${sql.literal(`LEFT JOIN ${table} ${alias}`)} ON ${condition}`,
  indexedBy: (index) => unsafeFragment(`INDEXED BY ${index}`),
  blobIdsUnder: (keys) => sql`
    SELECT node.atom FROM contents, json_tree(contents.body) AS node
    WHERE contents.body LIKE '%blobId"%' AND node.key IN ${sql.in(keys)} AND node.atom IS NOT NULL`,
  search: ftsIndex,
  readBadPages,
  readSize: readSize(filename),
  compact,
})

const explain = (filename: string, failure: unknown): string => {
  if (isNoRoom(failure)) return `Cannot open ${filename}: its disk is full. Make room, and try again.`
  if (isDamage(failure)) return damageMessage(filename, rootMessage(failure))
  return `Cannot open ${filename}: ${rootMessage(failure)}. Check the folder and its permissions, or choose another data folder.`
}

export const unreadable = (filename: string, failure: unknown): StoreUnreadable =>
  new StoreUnreadable({ message: explain(filename, failure) })

/** Its install script was blocked, or it was built for another Node or Electron. */
const NOT_BUILT = /Could not locate the bindings file|NODE_MODULE_VERSION/

const cannotConnect = (filename: string, failure: unknown): StoreUnreadable =>
  NOT_BUILT.test(rootMessage(failure))
    ? new StoreUnreadable({
        message: `better-sqlite3 is not built for this runtime (NODE_MODULE_VERSION ${process.versions.modules}). Allow its install script and run \`npm rebuild better-sqlite3\`, or in Electron use @electron/rebuild.`,
      })
    : unreadable(filename, failure)

export type Connection = SqlExecutor["Type"] & {
  /** For a statement that has no parameters, and whose rows do not matter. */
  readonly execute: (text: string) => Effect.Effect<unknown, SqlError>
}

const PREPARED_STATEMENTS = 1000

/**
 * Statements go straight to the reserved connection. One that ran itself would open a span and a scope, which cost
 * more than SQLite's own work on most.
 */
const connectionOn = (sql: SqliteClient.SqliteClient, reserved: SqlConnection.Connection): Connection => {
  const prepareAgain = (text: string, values: ReadonlyArray<unknown>) =>
    Effect.try({
      try: () => reserved.executeUnprepared(text, values, undefined),
      catch: (cause) => new SqlError({ cause, message: "Failed to prepare statement" }),
    }).pipe(Effect.flatten)
  // The client remembers for minutes that it could not prepare a statement, though a lock or a full disk passes.
  const rowsOf = (text: string, values: ReadonlyArray<unknown>) =>
    Effect.catchAll(reserved.execute(text, values, undefined), (failure) =>
      failure.message.startsWith("Failed to prepare") ? prepareAgain(text, values) : Effect.fail(failure),
    )
  const dialect = sqliteDialect(sql, sql.config.filename)
  return { sql, dialect, run: (statement) => rowsOf(...statement.compile()), execute: (text) => rowsOf(text, []) }
}

/** SQLite would let everybody read a new file. It gives the write-ahead log and the shared memory the file's mode. */
const createPrivately = (filename: string): void => {
  try {
    closeSync(openSync(filename, "wx", 0o600))
  } catch {
    // The file exists, or SQLite meets the same obstacle and names it.
  }
}

/** Opens a SQLite file without writing to it. */
export const connect = (filename: string, readonly: boolean): Effect.Effect<Connection, StoreUnreadable, Scope.Scope> =>
  Effect.gen(function* () {
    if (!readonly) createPrivately(filename)
    // The store turns to WAL mode itself, once it has set the page size, and a lock file never does.
    const sql = yield* SqliteClient.make({
      filename,
      readonly,
      disableWAL: true,
      prepareCacheSize: PREPARED_STATEMENTS,
    })
    return connectionOn(sql, yield* Effect.orDie(sql.reserve))
  }).pipe(
    Effect.provideServiceEffect(Reactivity.Reactivity, Reactivity.make),
    // The client takes a file that cannot be opened for a defect.
    Effect.catchAllDefect((defect) => cannotConnect(filename, defect)),
  )
