import { constants } from "node:os"
import * as Deferred from "effect/Deferred"
import * as Effect from "effect/Effect"
import * as FiberId from "effect/FiberId"
import type { StopSignal, Trap } from "./Terminal.ts"

const STOP_SIGNALS: ReadonlyArray<StopSignal> = ["SIGINT", "SIGTERM", "SIGHUP"]

/**
 * Takes over the signals that stop a process. The first that nothing traps completes `exitCode`, so
 * that the command can close what it opened. Another one leaves at once.
 */
export const watchSignals = (): { readonly trap: Trap; readonly exitCode: Effect.Effect<number> } => {
  const traps = new Map<StopSignal, Deferred.Deferred<void>>()
  const stopped = Deferred.unsafeMake<number>(FiberId.none)
  let stopping = false

  for (const signal of STOP_SIGNALS) {
    process.on(signal, () => {
      const trapped = traps.get(signal)
      if (trapped !== undefined) return Deferred.unsafeDone(trapped, Effect.void)
      const code = 128 + constants.signals[signal]
      if (stopping) process.exit(code)
      stopping = true
      Deferred.unsafeDone(stopped, Effect.succeed(code))
    })
  }

  const trap: Trap = (...signals) =>
    Effect.gen(function* () {
      const caught = yield* Deferred.make<void>()
      yield* Effect.addFinalizer(() =>
        Effect.sync(() => {
          for (const signal of signals) traps.delete(signal)
        }),
      )
      for (const signal of signals) traps.set(signal, caught)
      return Deferred.await(caught)
    })

  return { trap, exitCode: Deferred.await(stopped) }
}
