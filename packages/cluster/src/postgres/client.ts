/** A `SqlClient` for the runners' leases and claims, which are no part of a transaction of the store. */
import * as Reactivity from "@effect/experimental/Reactivity"
import * as SqlClient from "@effect/sql/SqlClient"
import type * as SqlConnection from "@effect/sql/SqlConnection"
import { SqlError } from "@effect/sql/SqlError"
import * as PgClient from "@effect/sql-pg/PgClient"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import * as Stream from "effect/Stream"
import { atMost, type Borrow, type Borrowed } from "./Connections.ts"

/** Of the store's connections, so that a flood of claims leaves the others to reads and writes. */
const MOST_AT_ONCE = 2

const failed = (cause: unknown): SqlError => new SqlError({ cause, message: "Failed to execute statement" })

/** Nothing is prepared, since @effect/cluster writes its lists of shards into the text. */
const sqlConnectionOf = ({ connection }: Borrowed): SqlConnection.Connection => {
  const send = (text: string, values: ReadonlyArray<unknown>, rows: "objects" | "arrays") =>
    Effect.tryPromise({ try: () => connection.sendUnprepared(text, values, rows), catch: failed })
  const execute: SqlConnection.Connection["execute"] = (text, values) =>
    Effect.map(send(text, values, "objects"), ({ rows }) => rows)
  return {
    execute,
    executeUnprepared: execute,
    executeRaw: (text, values) => send(text, values, "objects"),
    executeValues: (text, values) => Effect.map(send(text, values, "arrays"), ({ rows }) => rows),
    executeStream: (text, values) => Stream.fromIterableEffect(execute(text, values, undefined)),
  }
}

/** A connection whose user has stopped waiting for an answer may be stuck, so nobody else gets it. */
const release = ({ connection, giveBack }: Borrowed): void => {
  if (connection.answered < connection.sent) connection.destroy()
  giveBack()
}

/** The wait can be interrupted, and a connection that comes too late goes straight back. */
const acquirerOf = (borrow: Borrow): SqlConnection.Connection.Acquirer =>
  Effect.acquireRelease(
    Effect.sync(() => ({ borrowed: borrow() })),
    ({ borrowed }) => Effect.sync(() => void borrowed.then(release, () => {})),
  ).pipe(
    Effect.flatMap(({ borrowed }) => Effect.tryPromise({ try: () => borrowed, catch: failed })),
    Effect.map(sqlConnectionOf),
  )

/** @effect/cluster reserves a connection for the leases. It is not one of the store's, so a renewal never waits. */
export const clientLayer = (pool: Borrow, reserved: Borrow): Layer.Layer<SqlClient.SqlClient> =>
  Layer.effect(
    SqlClient.SqlClient,
    SqlClient.make({
      acquirer: acquirerOf(atMost(MOST_AT_ONCE, pool)),
      transactionAcquirer: acquirerOf(reserved),
      compiler: PgClient.makeCompiler(),
      spanAttributes: [],
    }),
  ).pipe(Layer.provide(Reactivity.layer))
