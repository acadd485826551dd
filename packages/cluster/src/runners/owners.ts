import type { AlreadyProcessingMessage, MailboxFull, PersistenceError } from "@effect/cluster/ClusterError"
import type { Sharding } from "@effect/cluster/Sharding"
import { type HeddleError, RunnerUnreachable } from "@heddle/contracts"
import type { KeyedLock } from "@heddle/core/ports"
import * as Cause from "effect/Cause"
import * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import { identity } from "effect/Function"
import { type Moved, ThreadEntity } from "./protocol.ts"
import { LEASE_SECONDS } from "./timing.ts"

export type Owner = ReturnType<Effect.Effect.Success<typeof ThreadEntity.client>>

type Undelivered = MailboxFull | AlreadyProcessingMessage | PersistenceError

/** Asks a thread's runner, wherever that is by now. The request may be made more than once. */
export type Ask = <A>(
  threadId: string,
  request: (owner: Owner) => Effect.Effect<A, HeddleError | Moved | Undelivered>,
  /** Wraps all the attempts, within the deadline. */
  inTurn?: ReturnType<KeyedLock>,
) => Effect.Effect<A, HeddleError>

const RETRY_DELAY = "100 millis"

/** Longer than most calls take, and than one that waits for news. */
const FIRST_PING = "20 seconds"

export const makeAsk = (drain: Duration.DurationInput): Effect.Effect<Ask, never, Sharding> =>
  Effect.map(ThreadEntity.client, (ownerOf): Ask => {
    const longestMove = Duration.sum(drain, `${2 * LEASE_SECONDS} seconds`)

    /** A call may be long, so what has a deadline is the runner's sign of life. */
    const unreachable = (threadId: string): Effect.Effect<never, RunnerUnreachable> =>
      ownerOf(threadId)
        .ping()
        .pipe(
          Effect.exit,
          Effect.timeoutFail({
            duration: longestMove,
            onTimeout: () =>
              new RunnerUnreachable({
                threadId,
                message: `No runner answers for thread "${threadId}". Check that each runner reaches the database, and the others at their --cluster addresses. Then send the same request again.`,
              }),
          }),
          Effect.delay(FIRST_PING),
          Effect.forever,
        )

    return <A>(
      threadId: string,
      request: (owner: Owner) => Effect.Effect<A, HeddleError | Moved | Undelivered>,
      inTurn: ReturnType<KeyedLock> = identity,
    ) => {
      const again = Effect.delay(
        Effect.suspend(() => attempt),
        RETRY_DELAY,
      )
      const attempt: Effect.Effect<A, HeddleError> = Effect.catchAllCause(
        Effect.suspend(() => request(ownerOf(threadId))),
        (cause) =>
          Either.match(Cause.failureOrCause(cause), {
            onLeft: (failure) => (isPassing(failure) ? again : Effect.fail(failure)),
            // An entity that closes interrupts the calls which it still has.
            onRight: (other) => (Cause.isInterruptedOnly(other) ? again : Effect.failCause(other)),
          }),
      )
      return Effect.raceFirst(inTurn(attempt), unreachable(threadId))
    }
  })

const isPassing = (failure: HeddleError | Moved | Undelivered): failure is Moved | Undelivered =>
  ["Moved", "MailboxFull", "AlreadyProcessingMessage", "PersistenceError"].includes(failure._tag)
