import type { LocalEngine } from "@heddle/core/ports"
import { readStagedIds, readThreadsWithOpenWork } from "@heddle/core/ports"
import * as Effect from "effect/Effect"
import type { Ask } from "./owners.ts"
import type { Shards } from "./shards.ts"

const INTERVAL = "2 minutes"
const AT_ONCE = 16

/** A thread that has moved on again is its next runner's to wake. */
const WAKE_WAIT = "10 seconds"

/**
 * Wakes this runner's threads that have open work, whenever `due` opens and every so often. So a thread goes on
 * after a failover though nobody asks for it, and one that is busy is never closed as idle.
 */
export const sweep = (engine: LocalEngine, shards: Shards, ask: Ask, due: Effect.Latch): Effect.Effect<never> => {
  const tryAgain = Effect.catchAllCause((cause) =>
    Effect.zipRight(Effect.logDebug("Could not wake a thread", cause), due.open),
  )
  const wake = (threadId: string) =>
    ask(threadId, (owner) => owner.wake()).pipe(
      Effect.disconnect,
      Effect.timeout(WAKE_WAIT),
      tryAgain,
      Effect.when(() => shards.hasThread(threadId)),
    )
  const once = engine.read(Effect.all([readThreadsWithOpenWork, readStagedIds])).pipe(
    Effect.flatMap((lists) => Effect.forEach(new Set(lists.flat()), wake, { concurrency: AT_ONCE, discard: true })),
    tryAgain,
  )
  return Effect.all([Effect.timeoutOption(due.await, INTERVAL), due.close, once, Effect.sleep("500 millis")]).pipe(
    Effect.forever,
  )
}
