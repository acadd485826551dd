import type { SqlClient } from "@effect/sql/SqlClient"
import type { StoreOpenError } from "@heddle/core/ports"
import { Database } from "@heddle/core/ports"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import { clientLayer } from "./client.ts"
import { openError } from "./errors.ts"
import { requireCurrentFormat } from "./format.ts"
import { openServer, type Server } from "./Server.ts"
import { Tenure } from "./Tenure.ts"
import { makeDatabase } from "./transactions.ts"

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

export const PATIENCE_MS = 5000

const enter = async (server: Server, { role, create = true }: PostgresOptions): Promise<Tenure | null> => {
  if (role === "reader") {
    const link = await server.connect()
    await requireCurrentFormat(link, server.name).finally(() => link.destroy())
    return null
  }
  const tenure = new Tenure(server, role)
  await tenure.begin(create)
  return tenure
}

/** The store in a PostgreSQL database, and a client of that database. */
export const postgresLayer = (options: PostgresOptions): Layer.Layer<Database | SqlClient, StoreOpenError> =>
  Effect.gen(function* () {
    const server = yield* openServer(options.url, options.patienceMs ?? PATIENCE_MS)
    const tenure = yield* Effect.tryPromise({
      try: () => enter(server, options),
      catch: (failure) => openError(server.name, failure),
    })
    return Layer.merge(Layer.succeed(Database, makeDatabase(server, tenure)), clientLayer(server))
  }).pipe(Layer.unwrapScoped)
