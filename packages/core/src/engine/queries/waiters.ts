import { ShuttingDown } from "@heddle/contracts"
import * as Effect from "effect/Effect"
import type { Scope } from "effect/Scope"

export const shuttingDown = (): ShuttingDown =>
  new ShuttingDown({ message: "Heddle is shutting down. Try again once it has started." })

/** One fiber that waits for news. A listener may only take note, so it wakes this fiber to do the rest. */
export interface Waiter {
  readonly wake: () => void
  /** Goes on with `next` once it has been woken since the last time. Fails if the engine stops before that. */
  readonly onWake: <A, E, R>(next: () => Effect.Effect<A, E, R>) => Effect.Effect<A, E | ShuttingDown, R>
  readonly leave: () => void
}

/** The subscriptions and waits of one engine. */
export interface Waiters {
  readonly join: () => Waiter
  /** The same, for the life of a scope. */
  readonly joinScoped: Effect.Effect<Waiter, never, Scope>
  /** For an engine that will publish nothing more. */
  readonly stop: Effect.Effect<void>
}

export const makeWaiters = (): Waiters => {
  const all = new Set<() => void>()
  let stopped = false

  const join = (): Waiter => {
    let woken = false
    let resume: ((effect: Effect.Effect<void>) => void) | undefined
    const goOn = (): void => {
      resume?.(Effect.void)
      resume = undefined
    }
    const suspended = Effect.async<void>((callback) => {
      resume = callback
      if (woken || stopped) goOn()
    })
    all.add(goOn)
    return {
      wake: () => {
        woken = true
        goOn()
      },
      onWake: <A, E, R>(next: () => Effect.Effect<A, E, R>) =>
        Effect.flatMap(suspended, (): Effect.Effect<A, E | ShuttingDown, R> => {
          if (!woken) return shuttingDown()
          woken = false
          return next()
        }),
      leave: () => void all.delete(goOn),
    }
  }

  return {
    join,
    joinScoped: Effect.acquireRelease(Effect.sync(join), ({ leave }) => Effect.sync(leave)),
    stop: Effect.sync(() => {
      stopped = true
      for (const goOn of all) goOn()
    }),
  }
}
