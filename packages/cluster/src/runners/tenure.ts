import type { StorageFailed } from "@heddle/contracts"
import type { KeyedLock, LocalEngine } from "@heddle/core/ports"
import * as Deferred from "effect/Deferred"
import type * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import * as FiberId from "effect/FiberId"
import * as FiberSet from "effect/FiberSet"
import * as Schedule from "effect/Schedule"
import type * as Scope from "effect/Scope"
import type { Claim, Claims } from "./claims.ts"
import { Moved } from "./protocol.ts"

/** What all the threads of a runner have in common. */
export interface Host {
  readonly engine: LocalEngine
  readonly claims: Pick<Claims, "take" | "hasLease">
  /** Held throughout a tenure, so that nothing of an earlier one can write under the next one's claim. */
  readonly lock: KeyedLock
  /** How long a run may go on once its thread has to move. */
  readonly drain: Duration.DurationInput
  /** Once this has returned, no run gets any more time. */
  readonly hurried: Effect.Effect<void>
  /** Whether the thread's shard is this runner's. */
  readonly hasThread: (threadId: string) => boolean
  /** Called when a tenure has ended with work that may still be open. */
  readonly onCutOff: () => void
}

/** The time for which this runner has a thread: from its claim until it is handed over, or found taken. */
export interface Tenure {
  /** Fails once the tenure takes no more calls. */
  readonly over: Effect.Effect<never, Moved>
}

export interface Keeper {
  /** Does the work within a tenure, which it begins if there is none. The tenure's end waits for it. */
  readonly use: <A, E>(work: (tenure: Tenure) => Effect.Effect<A, E>) => Effect.Effect<A, E | Moved | StorageFailed>
  /** Begins the handover. Work is refused until the shard is this runner's again. */
  readonly leave: () => void
}

interface Begun extends Tenure {
  readonly claim: Claim
  readonly calls: Effect.Semaphore
  isOver: boolean
}

const ALL_CALLS = 2 ** 30

/** Keeps one thread for an entity. Closing the scope hands the thread over. */
export const makeKeeper = (
  { engine, claims, lock, drain, hurried, hasThread, onCutOff }: Host,
  threadId: string,
  shardId: string,
): Effect.Effect<Keeper, never, Scope.Scope> =>
  Effect.gen(function* () {
    /** Of the newest tenure. */
    let leaving = Effect.unsafeMakeLatch(false)
    let isClosed = false
    let next: Deferred.Deferred<Begun, Moved | StorageFailed> | null = null
    const holders = yield* FiberSet.make()
    const fork = yield* FiberSet.runtime(holders)()

    const leaseLapsed = Effect.repeat(claims.hasLease(shardId), {
      schedule: Schedule.spaced("1 second"),
      while: (leased) => leased,
    })

    const handOver = Effect.raceFirst(
      engine.handOver(threadId, drain),
      Effect.zipRight(hurried, engine.handOver(threadId, 0)),
    )

    const hold = (begun: Deferred.Deferred<Begun, Moved | StorageFailed>, toldToLeave: Effect.Effect<void>) =>
      Effect.gen(function* () {
        const claim = yield* claims.take(threadId, shardId)
        if (claim === null) return yield* new Moved()
        const ended = yield* Deferred.make<never, Moved>()
        const calls = yield* Effect.makeSemaphore(ALL_CALLS)
        const tenure: Begun = { claim, calls, over: Deferred.await(ended), isOver: false }
        const callsDone = calls.withPermits(ALL_CALLS)(Effect.void)
        // The agent stops first, since a call may wait for the database. A call that did commit may start another run.
        yield* Effect.addFinalizer(() => Effect.all([engine.abandon(threadId), callsDone, engine.abandon(threadId)]))

        yield* Effect.mapError(engine.adopt(threadId), (failure) => (claim.isLost() ? new Moved() : failure))
        yield* Deferred.succeed(begun, tenure)
        yield* Effect.raceFirst(claim.lost, toldToLeave)

        tenure.isOver = true
        next = null
        yield* Deferred.fail(ended, new Moved())
        const handedOver = Effect.zipRight(callsDone, handOver)
        const kept = yield* Effect.raceAll([
          Effect.as(handedOver, true),
          Effect.as(claim.lost, false),
          Effect.as(Effect.delay(leaseLapsed, "100 millis"), false),
        ])
        if (kept && !claim.isLost()) return
        onCutOff()
        yield* Effect.logWarning("Lost a thread, and stopped its work here")
      }).pipe(
        Effect.scoped,
        lock(threadId),
        Effect.catchAllCause((cause) => {
          if (next === begun) next = null
          onCutOff()
          return Deferred.failCause(begun, cause)
        }),
        Effect.annotateLogs({ threadId }),
      )

    const begin = Effect.suspend((): Effect.Effect<Begun, Moved | StorageFailed> => {
      // The library does not close an entity that it was still making when the shard left, and the shard may come back.
      if (isClosed || !hasThread(threadId)) return new Moved()
      if (next !== null) return Deferred.await(next)
      const begun = Deferred.unsafeMake<Begun, Moved | StorageFailed>(FiberId.none)
      next = begun
      leaving = Effect.unsafeMakeLatch(false)
      fork(Effect.interruptible(hold(begun, leaving.await)))
      return Deferred.await(begun)
    })

    const leave = (): void => leaving.unsafeOpen()
    yield* Effect.addFinalizer(() => {
      isClosed = true
      leave()
      return FiberSet.awaitEmpty(holders)
    })

    const use: Keeper["use"] = <A, E>(work: (tenure: Tenure) => Effect.Effect<A, E>) =>
      Effect.flatMap(begin, (tenure) =>
        Effect.suspend((): Effect.Effect<A, E | Moved> => (tenure.isOver ? new Moved() : work(tenure))).pipe(
          Effect.mapError((failure) => (tenure.claim.isLost() ? new Moved() : failure)),
          tenure.calls.withPermits(1),
        ),
      )

    return { use, leave }
  })
