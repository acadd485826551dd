import { PersistenceError } from "@effect/cluster/ClusterError"
import { RunnerStorage } from "@effect/cluster/RunnerStorage"
import * as SqlRunnerStorage from "@effect/cluster/SqlRunnerStorage"
import { SqlClient } from "@effect/sql/SqlClient"
import * as Clock from "effect/Clock"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import { nameOf } from "./address.ts"
import { LEASE_SECONDS, RENEWAL_SECONDS, withShortTimeout } from "./timing.ts"

type Storage = RunnerStorage["Type"]

/** Shorter than the library's own limit, which is the time between two renewals. */
const ATTEMPT_MS = RENEWAL_SECONDS * 750

/**
 * At the first renewal that fails, the library drops every shard, and with them every run. So one is passed over
 * for as long as the next would still be in time.
 */
export const refreshWithinLease = (refresh: Storage["refresh"]): Storage["refresh"] => {
  let renewedAt = Number.NEGATIVE_INFINITY
  return (address, shardIds) =>
    Effect.gen(function* () {
      const shards = [...shardIds]
      const began = yield* Clock.currentTimeMillis
      const renewal = yield* refresh(address, shards).pipe(
        Effect.timeout(ATTEMPT_MS),
        PersistenceError.refail,
        Effect.either,
      )
      if (renewal._tag === "Right") renewedAt = began
      const left = renewedAt + LEASE_SECONDS * 1000 - (yield* Clock.currentTimeMillis)
      return renewal._tag === "Left" && shards.length > 0 && left > RENEWAL_SECONDS * 1000 ? shards : yield* renewal
    })
}

/** When a runner joins, hundreds of shards move at once. A statement for each would hold up the renewal of the rest. */
const batchedRelease: Effect.Effect<Storage["release"], never, SqlClient> = Effect.gen(function* () {
  const sql = yield* SqlClient
  const oneAtATime = (yield* Effect.makeSemaphore(1)).withPermits(1)
  const waiting = new Set<string>()
  return (address, shardId) =>
    Effect.gen(function* () {
      const shard = shardId.toString()
      waiting.add(shard)
      const releaseWaiting = Effect.gen(function* () {
        if (!waiting.has(shard)) return
        const shards = [...waiting]
        yield* sql`DELETE FROM cluster_locks WHERE address = ${nameOf(address)} AND shard_id = ANY (${shards})`
        for (const released of shards) waiting.delete(released)
      })
      yield* PersistenceError.refail(oneAtATime(releaseWaiting))
    })
})

/** The library's record of runners and leases. */
export const leasesLayer = Layer.effect(
  RunnerStorage,
  Effect.zipWith(RunnerStorage, batchedRelease, (storage, release) =>
    RunnerStorage.of({
      ...storage,
      release,
      refresh: refreshWithinLease(storage.refresh),
      // In a finalizer the library's own time limits do not hold, and a runner would wait for good for a lost connection.
      unregister: (address) => PersistenceError.refail(withShortTimeout(storage.unregister(address))),
      releaseAll: (address) => PersistenceError.refail(withShortTimeout(storage.releaseAll(address))),
    }),
  ),
).pipe(Layer.provide(SqlRunnerStorage.layer))
