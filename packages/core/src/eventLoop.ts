import * as Effect from "effect/Effect"

/** A transaction blocks the event loop, so this lets in the callers whose input has already arrived. */
export const nextTurnOfEventLoop: Effect.Effect<void> = Effect.async<void>((resume) => {
  setImmediate(() => resume(Effect.void))
})
