import { closeSync, openSync } from "node:fs"
import { SqlError } from "@effect/sql/SqlError"
import * as Statement from "@effect/sql/Statement"
import Sqlite from "better-sqlite3"
import * as Effect from "effect/Effect"
import type * as Scope from "effect/Scope"
import type { Session } from "./Database.ts"
import { damageMessage, isDamage, isNoRoom, rootMessage, StoreUnreadable } from "./errors.ts"
import { sqliteDialect } from "./sqliteDialect.ts"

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

export type Connection = Session["Type"] & {
  /** For a statement that has no parameters, and whose rows do not matter. */
  readonly execute: (text: string) => Effect.Effect<unknown, SqlError>
}

/** Its rows have whichever type the query declares. */
type Prepared = Sqlite.Statement<[ReadonlyArray<unknown>], never>

const PREPARED_STATEMENTS = 1000

/** A statement that ran itself would open a span and a scope, which cost more than SQLite's own work on most. */
const sql = Statement.make(
  Effect.dieMessage("A Session runs statements"),
  Statement.makeCompilerSqlite(),
  [],
  undefined,
)

const connectionTo = (database: Sqlite.Database): Connection => {
  const prepared = new Map<string, Prepared>()
  const prepare = (text: string): Prepared => {
    if (prepared.size === PREPARED_STATEMENTS) prepared.clear()
    const statement = database.prepare<[ReadonlyArray<unknown>], never>(text)
    prepared.set(text, statement)
    return statement
  }
  const rowsOf = <Row>(text: string, values: ReadonlyArray<unknown>): Effect.Effect<ReadonlyArray<Row>, SqlError> =>
    Effect.suspend(() => {
      try {
        const statement = prepared.get(text) ?? prepare(text)
        if (statement.reader) return Effect.succeed(statement.all(values))
        statement.run(values)
        return Effect.succeed([])
      } catch (cause) {
        return Effect.fail(new SqlError({ cause, message: "Failed to execute statement" }))
      }
    })
  const dialect = sqliteDialect(sql, database.name)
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

const open = (filename: string, readonly: boolean): Sqlite.Database => {
  if (!readonly) createPrivately(filename)
  return new Sqlite(filename, { readonly })
}

/** Opens a SQLite file without writing to it. */
export const connect = (filename: string, readonly: boolean): Effect.Effect<Connection, StoreUnreadable, Scope.Scope> =>
  Effect.acquireRelease(
    Effect.try({ try: () => open(filename, readonly), catch: (cause) => cannotConnect(filename, cause) }),
    (database) => Effect.sync(() => database.close()),
  ).pipe(Effect.map(connectionTo))
