/** This process as a runner of `@effect/cluster`, and the shards that it has. */
import * as EntityId from "@effect/cluster/EntityId"
import * as MessageStorage from "@effect/cluster/MessageStorage"
import * as RunnerAddress from "@effect/cluster/RunnerAddress"
import * as RunnerHealth from "@effect/cluster/RunnerHealth"
import * as RunnerServer from "@effect/cluster/RunnerServer"
import * as ShardId from "@effect/cluster/ShardId"
import * as Sharding from "@effect/cluster/Sharding"
import * as ShardingConfig from "@effect/cluster/ShardingConfig"
import { SocketServer } from "@effect/platform/SocketServer"
import { RpcSerialization } from "@effect/rpc/RpcSerialization"
import * as RpcServer from "@effect/rpc/RpcServer"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import * as Option from "effect/Option"
import type * as Scope from "effect/Scope"
import { leasesLayer } from "./leases.ts"
import { CALL_GRACE_SECONDS, LEASE_SECONDS, RENEWAL_SECONDS } from "./timing.ts"
import type { RunnerPort } from "./tls.ts"
import { jsonLines, runnersLayer } from "./transport.ts"

const configOf = ({ host, port }: RunnerPort["address"]) =>
  ShardingConfig.layer({
    runnerAddress: Option.some(RunnerAddress.make(host, port)),
    // A thread's shard follows from this number, so all runners of a cluster must agree on it, in every release.
    shardsPerGroup: 1024,
    // An advisory lock lasts as long as its connection, so a paused runner would keep its shards for good.
    shardLockDisableAdvisory: true,
    shardLockExpiration: `${LEASE_SECONDS} seconds`,
    shardLockRefreshInterval: `${RENEWAL_SECONDS} seconds`,
    refreshAssignmentsInterval: "500 millis",
    entityMessagePollInterval: "1 second",
    entityTerminationTimeout: `${CALL_GRACE_SECONDS} seconds`,
    simulateRemoteSerialization: false,
  })

/** It stores nothing. It is a copy because, given `noop` itself, the library never forgets the id of a request. */
const noMessages = Layer.succeed(MessageStorage.MessageStorage, { ...MessageStorage.noop })

/** The runner leaves the cluster when the layer closes. */
export const shardingLayer = (key: Buffer, { address, server }: RunnerPort) =>
  RunnerServer.layer.pipe(
    Layer.provideMerge(Sharding.layer),
    // The lease alone says who is alive.
    Layer.provide([runnersLayer(key), leasesLayer, RunnerHealth.layerNoop, RpcServer.layerProtocolSocketServer]),
    Layer.provide([noMessages, Layer.succeed(SocketServer, server), Layer.succeed(RpcSerialization, jsonLines)]),
    Layer.provideMerge(configOf(address)),
  )

/** The shards that `@effect/cluster` has given this runner. */
export interface Shards {
  readonly has: (shardId: ShardId.ShardId) => boolean
  readonly hasThread: (threadId: string) => boolean
  readonly onLoss: (shardId: ShardId.ShardId, listener: () => void) => Effect.Effect<unknown, never, Scope.Scope>
}

const GROUP = "default"

/** The library tells nobody when a shard comes or goes, so this looks. */
export const watchShards = (
  onGain: () => void,
): Effect.Effect<Shards, never, Sharding.Sharding | ShardingConfig.ShardingConfig | Scope.Scope> =>
  Effect.gen(function* () {
    const sharding = yield* Sharding.Sharding
    const { shardsPerGroup } = yield* ShardingConfig.ShardingConfig
    const shards = Array.from({ length: shardsPerGroup }, (_, index) => ({
      id: ShardId.make(GROUP, index + 1),
      held: false,
      listeners: new Set<() => void>(),
    }))

    const look = Effect.sync(() => {
      for (const shard of shards) {
        const held = sharding.hasShardId(shard.id)
        if (held && !shard.held) onGain()
        if (!held) for (const listener of shard.listeners) listener()
        shard.held = held
      }
    })
    yield* look.pipe(Effect.delay("100 millis"), Effect.forever, Effect.interruptible, Effect.forkScoped)

    return {
      has: sharding.hasShardId,
      hasThread: (threadId) => sharding.hasShardId(sharding.getShardId(EntityId.make(threadId), GROUP)),
      onLoss: ({ id }, listener) =>
        Effect.acquireRelease(
          Effect.sync(() => shards[id - 1]?.listeners.add(listener)),
          (listeners) => Effect.sync(() => listeners?.delete(listener)),
        ),
    }
  })
