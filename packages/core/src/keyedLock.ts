import * as Effect from "effect/Effect"

export interface KeyedLock {
  (key: string): <A, E, R>(effect: Effect.Effect<A, E, R>) => Effect.Effect<A, E, R>
  readonly isTaken: (key: string) => boolean
}

/** One mutex for each key, granted in order of arrival, and forgotten once nobody holds or awaits it. */
export const makeKeyedLock = (): KeyedLock => {
  const queues = new Map<string, Array<Effect.Latch>>()

  const join = (key: string): Effect.Latch => {
    const queue = queues.get(key) ?? []
    const turn = Effect.unsafeMakeLatch(queue.length === 0)
    queues.set(key, queue)
    queue.push(turn)
    return turn
  }
  const leave = (key: string, turn: Effect.Latch): void => {
    const queue = queues.get(key) ?? []
    queue.splice(queue.indexOf(turn), 1)
    if (queue[0] === undefined) queues.delete(key)
    else queue[0].unsafeOpen()
  }

  const lock =
    (key: string) =>
    <A, E, R>(effect: Effect.Effect<A, E, R>): Effect.Effect<A, E, R> =>
      Effect.acquireUseRelease(
        Effect.sync(() => join(key)),
        (turn) => turn.whenOpen(effect),
        (turn) => Effect.sync(() => leave(key, turn)),
      )
  return Object.assign(lock, { isTaken: (key: string) => queues.has(key) })
}
