import { SqlClient } from "@effect/sql/SqlClient"
import type { SqlError } from "@effect/sql/SqlError"
import type { HeddleApi } from "@heddle/contracts"
import type { LocalEngine, Sharing } from "@heddle/core/ports"
import { makeKeyedLock, rootMessage, StoreUnreadable } from "@heddle/core/ports"
import type * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import type * as Scope from "effect/Scope"
import { type Address, nameOf } from "./address.ts"
import { clusterApi } from "./api.ts"
import { makeClaims } from "./claims.ts"
import { threadEntityLayer } from "./entity.ts"
import { JoinFailed } from "./errors.ts"
import { makeAsk } from "./owners.ts"
import { shardingLayer } from "./sharding.ts"
import { watchShards } from "./shards.ts"
import { sweep } from "./sweep.ts"
import { LEASE_SECONDS, RENEWAL_SECONDS } from "./timing.ts"
import { listen, runnerKey } from "./tls.ts"

export interface RunnerOptions {
  readonly address: Address
  /** How long a run may go on once its thread has to move. */
  readonly drain: Duration.DurationInput
  /** Once this has returned, no run gets any more time. */
  readonly hurried?: Effect.Effect<void> | undefined
}

export interface Runner {
  /** The address that it listens on. */
  readonly name: string
  readonly sharing: Sharing
}

const cannotJoin = (failure: SqlError): StoreUnreadable =>
  new StoreUnreadable({ message: `Cannot join the cluster: ${rootMessage(failure)}. Check the database.` })

/** Two machines that both say `localhost:4381` would pass for one runner, and take each other's threads. */
const refuseTwin = (name: string): Effect.Effect<void, JoinFailed | SqlError, SqlClient> =>
  Effect.gen(function* () {
    const sql = yield* SqlClient
    const heartbeat = sql<{ at: string }>`
      SELECT last_heartbeat::text AS at FROM cluster_runners
      WHERE address = ${name} AND last_heartbeat > now() - make_interval(secs => ${LEASE_SECONDS})`
    const [before] = yield* heartbeat
    if (before === undefined) return
    const [after] = yield* Effect.delay(heartbeat, `${RENEWAL_SECONDS + 0.5} seconds`)
    if (after === undefined || after.at === before.at) return
    return yield* new JoinFailed({
      message: `Another runner of this cluster has the address ${name}. Give --cluster an address at which the others reach this machine.`,
    })
  })

/** Takes the runner's port. The engine that is given `sharing` joins the cluster, and leaves it when it closes. */
export const makeRunner = ({
  address,
  drain,
  hurried = Effect.never,
}: RunnerOptions): Effect.Effect<Runner, JoinFailed | StoreUnreadable, SqlClient | Scope.Scope> =>
  Effect.gen(function* () {
    const sql = yield* SqlClient
    const key = yield* runnerKey
    const port = yield* listen(key, address)
    const name = nameOf(port.address)
    yield* refuseTwin(name)
    const claims = yield* makeClaims(name)

    const join = (engine: LocalEngine): Effect.Effect<HeddleApi, StoreUnreadable, Scope.Scope> =>
      Effect.gen(function* () {
        const sharding = yield* Layer.build(shardingLayer(key, port))
        const sweepDue = yield* Effect.makeLatch(false)
        const sweepSoon = () => sweepDue.unsafeOpen()
        const shards = yield* Effect.provide(watchShards(sweepSoon), sharding)
        const ask = yield* Effect.provide(makeAsk(drain), sharding)
        const { hasThread } = shards
        const host = { engine, claims, lock: makeKeyedLock(), drain, hurried, hasThread, onCutOff: sweepSoon }
        yield* Effect.provide(Layer.build(threadEntityLayer(host, shards)), sharding)
        yield* Effect.forkScoped(Effect.interruptible(sweep(engine, shards, ask, sweepDue)))
        return clusterApi(engine, ask)
      }).pipe(Effect.provideService(SqlClient, sql), Effect.mapError(cannotJoin))

    return { name, sharing: { fence: claims.fence, owns: claims.holds, join } }
  }).pipe(Effect.catchTag("SqlError", cannotJoin))
