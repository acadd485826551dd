import * as Effect from "effect/Effect"
import { thenAtOnce, whileHolding } from "./shortcuts.ts"

/** A place in the queue for a lock. */
export interface LockRequest {
  readonly granted: Effect.Effect<void>
  readonly leave: () => void
}

export interface KeyedLock {
  (key: string): <A, E, R>(effect: Effect.Effect<A, E, R>) => Effect.Effect<A, E, R>
  readonly join: (key: string) => LockRequest
  readonly isTaken: (key: string) => boolean
}

/** Does the work once it is its turn, and leaves the queue however that ends. */
export const inTurn = <A, E, R>(join: () => LockRequest, work: () => Effect.Effect<A, E, R>): Effect.Effect<A, E, R> =>
  whileHolding(
    join,
    ({ granted }) => thenAtOnce(granted, work),
    ({ leave }) => leave(),
  )

/** One mutex for each key, granted in order of arrival, and forgotten once nobody holds or awaits it. */
export const makeKeyedLock = (): KeyedLock => {
  const queues = new Map<string, Array<Effect.Latch>>()

  const join = (key: string): LockRequest => {
    const queue = queues.get(key) ?? []
    const latch = Effect.unsafeMakeLatch(false)
    queues.set(key, queue)
    queue.push(latch)
    return {
      granted: queue.length === 1 ? Effect.void : latch.await,
      leave: () => {
        queue.splice(queue.indexOf(latch), 1)
        if (queue[0] === undefined) queues.delete(key)
        else queue[0].unsafeOpen()
      },
    }
  }

  const lock =
    (key: string) =>
    <A, E, R>(effect: Effect.Effect<A, E, R>): Effect.Effect<A, E, R> =>
      inTurn(
        () => join(key),
        () => effect,
      )
  return Object.assign(lock, { join, isTaken: (key: string) => queues.has(key) })
}
