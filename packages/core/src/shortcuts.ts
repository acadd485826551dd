/** Cheaper forms of Effect's own combinators, for the path that every command and every report takes. */
import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"

const isDone = <A, E, R>(effect: Effect.Effect<A, E, R>): effect is Exit.Success<A, E> =>
  Exit.isExit(effect) && Exit.isSuccess(effect)

/** As `flatMap`, but it calls `next` here and now if the effect is a value already. So it must be called from an effect. */
export const thenAtOnce = <A, E, R, B, E2, R2>(
  effect: Effect.Effect<A, E, R>,
  next: (value: A) => Effect.Effect<B, E2, R2>,
): Effect.Effect<B, E | E2, R | R2> => (isDone(effect) ? next(effect.value) : Effect.flatMap(effect, next))

/** Gives an effect that is a value already as it is, and any other through `guard`. */
export const unlessDone = <A, E, R, B, E2, R2>(
  effect: Effect.Effect<A, E, R>,
  guard: (effect: Effect.Effect<A, E, R>) => Effect.Effect<B, E2, R2>,
): Effect.Effect<A | B, E2, R2> => (isDone(effect) ? Effect.succeed(effect.value) : guard(effect))

/** As `acquireUseRelease`, for what is taken and given back without waiting. */
export const whileHolding = <Held, A, E, R>(
  take: () => Held,
  use: (held: Held) => Effect.Effect<A, E, R>,
  release: (held: Held) => void,
): Effect.Effect<A, E, R> =>
  Effect.uninterruptibleMask((restore) => {
    const held = take()
    return Effect.matchCauseEffect(restore(Effect.suspend(() => use(held))), {
      onSuccess: (value) => {
        release(held)
        return Effect.succeed(value)
      },
      onFailure: (cause) => {
        release(held)
        return Effect.failCause(cause)
      },
    })
  })
