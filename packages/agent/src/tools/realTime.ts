import * as Effect from "effect/Effect"

/** Processes and disks take real time, whichever clock the engine runs on. */
export const sleepRealTime = (ms: number): Effect.Effect<void> =>
  Effect.async((resume) => {
    const timer = setTimeout(() => resume(Effect.void), ms)
    return Effect.sync(() => clearTimeout(timer))
  })
