import type { SqlError } from "@effect/sql/SqlError"
import type { Constructor, Statement } from "@effect/sql/Statement"
import type { StorageFailed } from "@heddle/contracts"
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import type { Dialect } from "./dialect.ts"

/** Builds statements, with each value as a parameter. */
export type Sql = Constructor

/** Runs statements inside one transaction. */
export class SqlExecutor extends Context.Tag("heddle/SqlExecutor")<
  SqlExecutor,
  {
    readonly sql: Sql
    readonly dialect: Dialect
    /** A statement that gives no rows may only be sent. Its failure then fails a later one, or the commit. */
    readonly run: <Row>(statement: Statement<Row>) => Effect.Effect<ReadonlyArray<Row>, SqlError>
  }
>() {}

/** Work on the store. Only a transaction provides an executor, so none can run outside of one. */
export type Query<A, E = never> = Effect.Effect<A, E | SqlError, SqlExecutor>

/** The query may be run again, if its connection was lost before anything was stored. */
export type Transaction = <A, E, R>(
  query: Effect.Effect<A, E, R>,
) => Effect.Effect<A, Exclude<E, SqlError> | StorageFailed, Exclude<R, SqlExecutor>>

export class Database extends Context.Tag("heddle/Database")<
  Database,
  {
    /** Sees one committed state throughout. */
    readonly read: Transaction
    /** All or nothing, and durable once it returns. Other threads may be written meanwhile. */
    readonly write: Transaction
    /** The same, while no process has another write under way. */
    readonly writeAlone: Transaction
    /** From now on, nothing waits long for a database that is away. */
    readonly windDown: Effect.Effect<void>
    /** Takes old versions of rows out of the files. False if the write-ahead log could not be emptied. */
    readonly dropOldVersions: Effect.Effect<boolean>
  }
>() {}

type Build<Row> = (sql: Sql, dialect: Dialect) => Statement<Row>

export const query = <Row>(statement: Build<Row>): Query<ReadonlyArray<Row>> =>
  Effect.flatMap(SqlExecutor, ({ sql, dialect, run }) => run(statement(sql, dialect)))

export const queryOne = <Row>(statement: Build<Row>): Query<Row | null> =>
  Effect.map(query(statement), (rows) => rows[0] ?? null)

/** Work that each database does in its own way. */
export const inDialect = <A>(pick: (dialect: Dialect) => Query<A>): Query<A> =>
  Effect.flatMap(SqlExecutor, ({ dialect }) => pick(dialect))

/** Opens each transaction that writes to threads, and fails it if another process has taken one of them over. */
export type CheckOwner = (threadIds: ReadonlyArray<string>) => Query<void, StorageFailed>

/** A process that has the store to itself needs no check. */
export class Fence extends Context.Reference<Fence>()("heddle/Fence", {
  defaultValue: (): CheckOwner => () => Effect.void,
}) {}
