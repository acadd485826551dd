import type { StorageFailed } from "@heddle/contracts"
import * as Effect from "effect/Effect"
import { contextOf, selectionOf } from "../projection/runs.ts"
import type { RunRow } from "../projection/tables.ts"
import type { Provider } from "../provider/port.ts"
import type { Transaction } from "../store/Database.ts"
import { nearestCursor } from "../store/views/tree.ts"

/** A model's window in tokens, or null if it is not known. The provider has the last word, since a config may set it. */
export const windowOf = (provider: Provider, model: string | null, reported: number | undefined): number | null =>
  provider.contextWindow?.(model, reported) ?? reported ?? null

/** The same for the run after `tip`, by what the agent last reported on that path. */
export const windowAt = (
  read: Transaction,
  tip: RunRow | null,
  provider: Provider,
  model: string | null,
): Effect.Effect<number | null, StorageFailed> =>
  Effect.gen(function* () {
    const run =
      tip === null || provider.capabilities.readsLog ? null : yield* read(nearestCursor(tip, provider.instanceId))
    const isSameModel = run !== null && (selectionOf(run)?.model ?? null) === model
    return windowOf(provider, model, isSameModel ? contextOf(run)?.window : undefined)
  })
