import type { StorageFailed } from "@heddle/contracts"
import * as Effect from "effect/Effect"
import { contextOf, selectionOf } from "../projection/runs.ts"
import type { RunRow } from "../projection/tables.ts"
import type { Provider } from "../provider/port.ts"
import { CHARACTERS_PER_TOKEN } from "../provider/tokens.ts"
import type { Transaction } from "../store/Database.ts"
import { nearestCursor } from "../store/views/tree.ts"

/** In tokens, for a provider that states none. */
const DEFAULT_CONTEXT_WINDOW = 200_000

/** In characters. */
export interface Budgets {
  /** For a new session. The other half of the window is for the agent's own prompt and tools, and the work to come. */
  readonly seed: number
  /** For what a native session holds together with the runs that it missed. */
  readonly session: number
  /** Missed runs this small always go in: they crowd a session no more than a turn does, and it compacts itself. */
  readonly slight: number
  /** For all the merges that go with one message. */
  readonly merges: number
}

/** `promptSize` is that of the message which follows the history. It never takes all of the history's room. */
export const budgetsFor = (contextWindow: number | null | undefined, promptSize: number): Budgets => {
  const window = (contextWindow ?? DEFAULT_CONTEXT_WINDOW) * CHARACTERS_PER_TOKEN
  return {
    seed: Math.max(window / 2 - promptSize, window / 10),
    session: window * 0.75 - promptSize,
    slight: window / 50,
    merges: window / 5,
  }
}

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
