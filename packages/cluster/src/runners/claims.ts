/**
 * The stream's sequence stops a writer whose state is stale. It cannot stop a former owner that reads the new state
 * first, so a runner also claims each thread that it works on:
 *
 * 1. A claim is taken only under a live lease on the thread's shard, and replaces any earlier one.
 * 2. Every write checks its claims, and locks them until it commits.
 */
import { randomUUID } from "node:crypto"
import { SqlClient } from "@effect/sql/SqlClient"
import type { SqlError } from "@effect/sql/SqlError"
import { StorageFailed } from "@heddle/contracts"
import type { CheckOwner } from "@heddle/core/ports"
import { query, rootMessage } from "@heddle/core/ports"
import * as Effect from "effect/Effect"
import * as Fiber from "effect/Fiber"
import * as Schedule from "effect/Schedule"
import type * as Scope from "effect/Scope"
import { PATIENCE_MS, RETRY_MS } from "../postgres/Connections.ts"
import { isConnectionLoss } from "../postgres/errors.ts"
import { LEASE_SECONDS, withShortTimeout } from "./timing.ts"

export interface Claim {
  /** Returns once a write has found the claim gone. */
  readonly lost: Effect.Effect<void>
  readonly isLost: () => boolean
}

export interface Claims {
  readonly fence: CheckOwner
  readonly holds: (threadId: string) => boolean
  /** Null if this runner has no lease on the shard. */
  readonly take: (threadId: string, shardId: string) => Effect.Effect<Claim | null, StorageFailed, Scope.Scope>
  /** False also if the database does not say. */
  readonly hasLease: (shardId: string) => Effect.Effect<boolean>
}

interface Held {
  readonly token: string
  readonly gone: Effect.Latch
  isGone: boolean
}

const takenOver = (threadId: string): StorageFailed =>
  new StorageFailed({ message: `Another runner has taken thread "${threadId}" over, so nothing was stored here.` })

/** Tries again through a short outage, as the store does. */
const retrying = <A>(statement: Effect.Effect<A, SqlError>): Effect.Effect<A, SqlError> =>
  Effect.retry(statement, {
    while: ({ cause }) => isConnectionLoss(cause),
    schedule: Schedule.upTo(Schedule.spaced(RETRY_MS), PATIENCE_MS),
  })

export const makeClaims = (runner: string): Effect.Effect<Claims, never, SqlClient> =>
  Effect.gen(function* () {
    const sql = yield* SqlClient
    const held = new Map<string, Held>()

    const leases = sql<{ shard_id: string }>`
      SELECT shard_id FROM cluster_locks
      WHERE address = ${runner} AND acquired_at > now() - make_interval(secs => ${LEASE_SECONDS})`
    const leasedShards = yield* withShortTimeout(leases).pipe(
      Effect.match({ onSuccess: (rows) => rows.map((row) => row.shard_id), onFailure: () => [] }),
      Effect.map((shardIds) => new Set<string>(shardIds)),
      Effect.cachedWithTTL("500 millis"),
    )

    const fence: CheckOwner = (threadIds) =>
      Effect.gen(function* () {
        const rows = yield* query(
          (sql) => sql<{ token: string }>`SELECT token FROM claims WHERE thread_id = ANY (${threadIds}) FOR SHARE`,
        )
        const tokens = new Set(rows.map(({ token }) => token))
        for (const threadId of threadIds) {
          const claim = held.get(threadId)
          if (claim !== undefined && tokens.has(claim.token)) continue
          if (claim !== undefined) claim.isGone = true
          claim?.gone.unsafeOpen()
          return yield* takenOver(threadId)
        }
      })

    /** One that cannot be removed does no harm: the next owner replaces it. */
    const giveUp = (threadId: string, { token }: Held): Effect.Effect<void> =>
      Effect.suspend(() => {
        held.delete(threadId)
        return Effect.ignore(
          withShortTimeout(sql`DELETE FROM claims WHERE thread_id = ${threadId} AND token = ${token}`),
        )
      })

    const take: Claims["take"] = (threadId, shardId) =>
      Effect.gen(function* () {
        const claim: Held = { token: randomUUID(), gone: Effect.unsafeMakeLatch(false), isGone: false }
        const taken = yield* sql`
          INSERT INTO claims (thread_id, token, runner)
          SELECT ${threadId}, ${claim.token}, ${runner} WHERE EXISTS (${leases} AND shard_id = ${shardId})
          ON CONFLICT (thread_id) DO UPDATE SET token = excluded.token, runner = excluded.runner
          RETURNING 1`.pipe(retrying)
        if (taken.length === 0) return null
        yield* Effect.acquireRelease(
          Effect.sync(() => held.set(threadId, claim)),
          () => giveUp(threadId, claim),
        )
        return { lost: claim.gone.await, isLost: () => claim.isGone }
      }).pipe(
        Effect.mapError(
          (failure) =>
            new StorageFailed({ message: `The database failed: ${rootMessage(failure)}. Check it, and try again.` }),
        ),
      )

    return {
      fence,
      take,
      holds: (threadId) => held.has(threadId),
      // Many threads ask at once. One that stops asking must not take the answer from the others.
      hasLease: (shardId) =>
        Effect.map(Effect.flatMap(Effect.forkDaemon(leasedShards), Fiber.join), (leased) => leased.has(shardId)),
    }
  })
