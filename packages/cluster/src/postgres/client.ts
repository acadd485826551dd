/** A `SqlClient` on the server's links, for the runners' leases and claims, which are no part of a transaction of the store. */
import * as Reactivity from "@effect/experimental/Reactivity"
import * as SqlClient from "@effect/sql/SqlClient"
import type { Connection } from "@effect/sql/SqlConnection"
import { SqlError } from "@effect/sql/SqlError"
import * as PgClient from "@effect/sql-pg/PgClient"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import * as Stream from "effect/Stream"
import type { Link } from "./Link.ts"
import type { Lease, Server } from "./Server.ts"

/** It has a pool of its own, so that a lease's renewal never waits for the store's. */
const CONNECTIONS = 4

const failed = (cause: unknown): SqlError => new SqlError({ cause, message: "Failed to execute statement" })

/** Nothing is prepared, since @effect/cluster writes its lists of shards into the text. */
const connectionOn = (link: Link): Connection => {
  const send = (text: string, values: ReadonlyArray<unknown>, rows: "objects" | "arrays") =>
    Effect.tryPromise({ try: () => link.sendUnprepared(text, values, rows), catch: failed })
  const execute: Connection["execute"] = (text, values) => Effect.map(send(text, values, "objects"), ({ rows }) => rows)
  return {
    execute,
    executeUnprepared: execute,
    executeRaw: (text, values) => send(text, values, "objects"),
    executeValues: (text, values) => Effect.map(send(text, values, "arrays"), ({ rows }) => rows),
    executeStream: (text, values) => Stream.fromIterableEffect(execute(text, values, undefined)),
  }
}

/** A link whose user has stopped waiting for an answer may be stuck, so nobody else gets it. */
const giveBack = ({ link, release }: Lease): void => {
  if (link.answered < link.sent) link.destroy()
  release()
}

export const clientLayer = (server: Server): Layer.Layer<SqlClient.SqlClient> =>
  Layer.effect(
    SqlClient.SqlClient,
    Effect.suspend(() => {
      const lease = server.pool(CONNECTIONS)
      // The wait can be interrupted, and a link that comes too late goes straight back.
      const acquirer = Effect.acquireRelease(
        Effect.sync(() => ({ leased: lease() })),
        ({ leased }) => Effect.sync(() => void leased.then(giveBack, () => {})),
      ).pipe(
        Effect.flatMap(({ leased }) => Effect.tryPromise({ try: () => leased, catch: failed })),
        Effect.map(({ link }) => connectionOn(link)),
      )
      return SqlClient.make({ acquirer, compiler: PgClient.makeCompiler(), spanAttributes: [] })
    }),
  ).pipe(Layer.provide(Reactivity.layer))
