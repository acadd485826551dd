import { ShuttingDown } from "@heddle/contracts"
import * as Effect from "effect/Effect"
import { Owners } from "../../thread/Owners.ts"

export const shuttingDown = (): ShuttingDown =>
  new ShuttingDown({ message: "Heddle is shutting down. Try again once it has started." })

/** Lets a feed listener wake the fiber that serves its subscriber. */
export interface Bell {
  readonly ring: () => void
  /** Returns once it has been rung since the last return. Fails when the engine has stopped and it has not. */
  readonly await: Effect.Effect<void, ShuttingDown>
}

export const makeBell = Effect.gen(function* () {
  const owners = yield* Owners
  const latch = Effect.unsafeMakeLatch(false)
  let rung = false
  let stopped = false

  const stop = Effect.sync(() => {
    stopped = true
    latch.unsafeOpen()
  })
  yield* Effect.forkScoped(Effect.interruptible(owners.closed.whenOpen(stop)))

  const bell: Bell = {
    ring: () => {
      rung = true
      latch.unsafeOpen()
    },
    await: latch.whenOpen(
      Effect.suspend(() => {
        if (!rung) return shuttingDown()
        rung = false
        if (!stopped) latch.unsafeClose()
        return Effect.void
      }),
    ),
  }
  return bell
})
