import { SqlClient } from "@effect/sql/SqlClient"
import type { SqlError } from "@effect/sql/SqlError"
import type { StorageFailed } from "@heddle/contracts"
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"

/** Work on the store. Only a transaction provides `SqlClient`, so none can run outside of one. */
export type Query<A, E = never> = Effect.Effect<A, E | SqlError, SqlClient>

export type Transaction = <A, E, R>(
  query: Effect.Effect<A, E, R>,
) => Effect.Effect<A, Exclude<E, SqlError> | StorageFailed, Exclude<R, SqlClient>>

export class Database extends Context.Tag("heddle/Database")<
  Database,
  {
    /** Sees one committed state throughout. */
    readonly read: Transaction
    /** All or nothing, and durable once it returns. */
    readonly write: Transaction
    /** Takes old versions of rows out of the files. False if the write-ahead log could not be emptied. */
    readonly dropOldVersions: Effect.Effect<boolean>
  }
>() {}

export const query = <A>(statement: (sql: SqlClient) => Effect.Effect<A, SqlError>): Query<A> =>
  Effect.flatMap(SqlClient, statement)

export const queryOne = <A>(
  statement: (sql: SqlClient) => Effect.Effect<ReadonlyArray<A>, SqlError>,
): Query<A | null> => Effect.map(query(statement), (rows) => rows[0] ?? null)
