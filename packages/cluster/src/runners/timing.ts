import type { TimeoutException } from "effect/Cause"
import * as Effect from "effect/Effect"
import * as Fiber from "effect/Fiber"

/** A dead runner's shards are free this long after it last renewed them. It bounds the time of a failover. */
export const LEASE_SECONDS = 7

export const RENEWAL_SECONDS = 2

/** How long a command may go on once its thread has to move. */
export const CALL_GRACE_SECONDS = 5

/** How long a pull waits for news at the thread's runner, before it is made again. */
export const POLL_SECONDS = 15

/**
 * Waits only a moment for the database, also in a finalizer. The statement is left to finish, since cancelling it
 * could hit the next one on its connection.
 */
export const withShortTimeout = <A, E>(statement: Effect.Effect<A, E>): Effect.Effect<A, E | TimeoutException> =>
  Effect.flatMap(Effect.forkDaemon(Effect.interruptible(Effect.exit(statement))), (running) =>
    Effect.flatten(Fiber.join(running)).pipe(Effect.interruptible, Effect.timeout(`${RENEWAL_SECONDS} seconds`)),
  )
