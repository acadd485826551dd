import type { StoreOpenError } from "@heddle/core/ports"
import * as Effect from "effect/Effect"
import { openError } from "./errors.ts"
import { readFormat } from "./format.ts"
import { openServer } from "./Server.ts"

const PATIENCE_MS = 5000

/** False for an empty database. It changes nothing, and fails if this Heddle could not use the database. */
export const hasStore = (url: string): Effect.Effect<boolean, StoreOpenError> =>
  Effect.flatMap(openServer(url, PATIENCE_MS), (server) =>
    Effect.tryPromise({
      try: async () => (await readFormat(await server.connect(), server.name)) > 0,
      catch: (failure) => openError(server.name, failure),
    }),
  ).pipe(Effect.scoped)
