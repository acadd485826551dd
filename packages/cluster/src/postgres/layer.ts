/** The ways to open a PostgreSQL store. */
import type { SqlClient } from "@effect/sql/SqlClient"
import { Database, type StoreOpenError, StoreUnreadable } from "@heddle/core/ports"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import { type Connections, openConnections } from "./Connections.ts"
import { clientLayer } from "./client.ts"
import { openError } from "./errors.ts"
import { readFormat, requireCurrentFormat } from "./format.ts"
import { StoreLock } from "./StoreLock.ts"
import { makeDatabase, STORE_CONNECTIONS } from "./transactions.ts"

/** One process `alone` or any number of `runner`s may write a store. A `reader` takes no lock and migrates nothing. */
export type Role = "alone" | "runner" | "reader"

export interface PostgresOptions {
  readonly url: string
  readonly role: Role
  /** False refuses an empty database, in place of making a store in it. */
  readonly create?: boolean
  /** How long a server may be away, or silent, before work fails. */
  readonly patienceMs?: number
}

const opening = <A>(connections: Connections, work: () => Promise<A>): Effect.Effect<A, StoreOpenError> =>
  Effect.suspend(() => {
    connections.giveUpSilentOnes()
    return Effect.tryPromise({ try: work, catch: (failure) => openError(connections.database, failure) })
  })

const enter = async (connections: Connections, { role, create = true }: PostgresOptions): Promise<StoreLock | null> => {
  if (role === "reader") {
    const connection = await connections.connect()
    await requireCurrentFormat(connection, connections.database).finally(() => connection.destroy())
    return null
  }
  const storeLock = new StoreLock(connections, role)
  await storeLock.begin(create)
  return storeLock
}

/** The store in a PostgreSQL database, and a client of that database. */
export const postgresLayer = (options: PostgresOptions): Layer.Layer<Database | SqlClient, StoreOpenError> =>
  Effect.gen(function* () {
    const connections = yield* openConnections(options.url, options.patienceMs)
    const storeLock = yield* opening(connections, () => enter(connections, options))
    const pool = connections.pool(STORE_CONNECTIONS)
    const store = Layer.succeed(Database, makeDatabase(connections, pool, storeLock))
    return Layer.merge(store, clientLayer(pool, connections.pool(1)))
  }).pipe(Layer.unwrapScoped)

/** The store for work that no server may run beside. What would help a second server does not help here. */
export const maintenanceLayer = (options: Omit<PostgresOptions, "role">): Layer.Layer<Database, StoreOpenError> =>
  Layer.mapError(postgresLayer({ ...options, role: "alone" }), (error) =>
    error._tag === "DataFolderLocked"
      ? new StoreUnreadable({ message: "The database is in use by another Heddle. Stop every server on it first." })
      : error,
  )

/** False for an empty database. It changes nothing, and fails if this Heddle could not use the database. */
export const hasStore = (url: string): Effect.Effect<boolean, StoreOpenError> =>
  Effect.flatMap(openConnections(url), (connections) =>
    opening(connections, async () => (await readFormat(await connections.connect(), connections.database)) > 0),
  ).pipe(Effect.scoped)
