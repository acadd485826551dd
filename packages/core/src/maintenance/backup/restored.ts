import { randomUUID } from "node:crypto"
import type { StorageFailed } from "@heddle/contracts"
import * as Effect from "effect/Effect"
import { Database } from "../../store/Database.ts"
import type { StoreOpenError } from "../../store/errors.ts"
import { beginEpoch } from "../../store/log/epoch.ts"
import { requireStore, sqliteLayer } from "../../store/sqlite/layer.ts"
import type { StoreSource } from "../verify/index.ts"

/** Begins an epoch in a store that has been set back to an earlier state, and gives its id. */
export const markRestored = (store: StoreSource): Effect.Effect<string, StoreOpenError | StorageFailed> =>
  Effect.gen(function* () {
    const id = randomUUID()
    const begin = Effect.flatMap(Database, ({ write }) => write(beginEpoch(id)))
    if (typeof store === "string") yield* requireStore(store)
    yield* Effect.provide(begin, typeof store === "string" ? sqliteLayer(store) : store)
    return id
  })
