import { createHash } from "node:crypto"
import { setTimeout as sleep } from "node:timers/promises"
import type { Statement } from "@effect/sql/Statement"
import { StorageFailed } from "@heddle/contracts"
import type { Locked } from "@heddle/core/ports"
import { rootMessage } from "@heddle/core/ports"
import type { UnknownException } from "effect/Cause"
import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import * as Fiber from "effect/Fiber"
import * as Scope from "effect/Scope"
import { sql } from "../postgres/dialect.ts"
import { PATIENCE_MS } from "../postgres/layer.ts"
import { openServer, RETRY_MS } from "../postgres/Server.ts"
import { HeldLock } from "./HeldLock.ts"

/** A lock takes a connection, so this many folders of a runner are captured or restored at a time. */
export const CONNECTIONS = 10

export interface LockRequest {
  /** For messages. */
  readonly folder: string
  /** Taken in this order, before `exclusive`. */
  readonly shared: ReadonlyArray<string>
  readonly exclusive: string
  /** Run once the locks are held, so it sees what the last holder wrote. */
  readonly select?: Statement<unknown>
  /** Run before the locks are freed, if the work has succeeded. */
  readonly onSuccess?: () => ReadonlyArray<Statement<unknown>>
}

export type WithLock = <Row, A, E, R>(
  request: LockRequest,
  work: (rows: ReadonlyArray<Row>, whileHeld: Locked) => Effect.Effect<A, E, R>,
) => Effect.Effect<A, E | StorageFailed, R>

const numberOf = (key: string): string => String(createHash("sha256").update(key).digest().readBigInt64BE())

const statementsOf = ({ shared, exclusive, select }: LockRequest): ReadonlyArray<Statement<unknown>> => [
  ...shared.map((key) => sql`SELECT pg_advisory_xact_lock_shared(${numberOf(key)}::bigint)`),
  sql`SELECT pg_advisory_xact_lock(${numberOf(exclusive)}::bigint)`,
  ...(select === undefined ? [] : [select]),
]

const failure = (folder: string, what: string) => (cause: unknown) =>
  new StorageFailed({
    message: `The lock on ${folder} ${what}: ${rootMessage(cause)}. Check the database, and try again.`,
  })

/** The work has a fiber of its own, which a loss can stop whatever the caller's state. It has ended when this has. */
const guardOf =
  (lock: HeldLock, folder: string): Locked =>
  <A, E, R>(work: Effect.Effect<A, E, R>) =>
    Effect.suspend((): Effect.Effect<A, E | StorageFailed, R> => {
      const { lost } = lock
      const wasLost = () => Effect.fail(failure(folder, "was lost")(lost.reason))
      if (lost.aborted) return wasLost()
      return Effect.acquireUseRelease(
        Effect.map(Effect.fork(Effect.interruptible(work)), (fiber) => {
          const stop = () => fiber.unsafeInterruptAsFork(fiber.id())
          if (lost.aborted) stop()
          lost.addEventListener("abort", stop)
          return { fiber, stop }
        }),
        ({ fiber }) =>
          Effect.flatMap(
            Fiber.await(fiber),
            (exit): Effect.Effect<A, E | StorageFailed> =>
              Exit.isInterrupted(exit) && lost.aborted ? wasLost() : exit,
          ),
        ({ fiber, stop }) => Effect.map(Fiber.interrupt(fiber), () => lost.removeEventListener("abort", stop)),
      )
    })

/** Tries again through a short outage, as the store does. */
const patiently = <A, R>(attempt: Effect.Effect<A, UnknownException, R>): Effect.Effect<A, UnknownException, R> =>
  Effect.suspend(() => {
    let firstFailedAt: number | undefined
    const mayRetry = async (): Promise<boolean> => {
      firstFailedAt ??= performance.now()
      return performance.now() - firstFailedAt < PATIENCE_MS && sleep(RETRY_MS, true)
    }
    return Effect.retry(attempt, { while: () => Effect.promise(mayRetry) })
  })

/** Locks between runners. They have a pool of their own, since the work under them needs the store's. */
export const makeLocks = (url: string): Effect.Effect<WithLock, never, Scope.Scope> =>
  Effect.gen(function* () {
    // The store has accepted the URL already.
    const lease = (yield* Effect.orDie(openServer(url, PATIENCE_MS, "heddle-folders"))).pool(CONNECTIONS)
    // The wait for a free connection happens here, where it has no time limit and can be interrupted.
    const connections = yield* Effect.makeSemaphore(CONNECTIONS)

    return <Row, A, E, R>(
      request: LockRequest,
      work: (rows: ReadonlyArray<Row>, whileHeld: Locked) => Effect.Effect<A, E, R>,
    ) => {
      const { folder, onSuccess = () => [] } = request
      const take = Effect.acquireRelease(
        Effect.tryPromise(async () => new HeldLock(await lease())),
        (lock) => Effect.sync(() => lock.abandon()),
      ).pipe(
        Effect.flatMap((lock) =>
          Effect.tryPromise(async () => ({ lock, rows: await lock.take<Row>(statementsOf(request)) })).pipe(
            Effect.tapError(() => Effect.sync(() => lock.abandon())),
          ),
        ),
      )

      return Effect.scopedWith((scope) =>
        Effect.gen(function* () {
          const { lock, rows } = yield* patiently(take).pipe(
            Scope.extend(scope),
            Effect.mapError(failure(folder, "could not be taken")),
          )
          const finish = (statements: ReadonlyArray<Statement<unknown>>) =>
            Effect.tryPromise({ try: () => lock.finish(statements), catch: failure(folder, "was lost") })
          const whileHeld = guardOf(lock, folder)
          const exit = yield* Effect.exit(whileHeld(work(rows, whileHeld)))
          yield* Exit.isSuccess(exit) ? finish(onSuccess()) : Effect.ignore(finish([]))
          return yield* exit
        }),
      ).pipe(connections.withPermits(1))
    }
  })
