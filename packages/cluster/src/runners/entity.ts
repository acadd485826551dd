import * as Entity from "@effect/cluster/Entity"
import * as Effect from "effect/Effect"
import { ThreadEntity } from "./protocol.ts"
import { makePulls } from "./pulls.ts"
import type { Shards } from "./shards.ts"
import { type Host, makeKeeper } from "./tenure.ts"

/** Longer than a provider's session is kept, and than the time between two sweeps, which wake every busy thread. */
const IDLE = "6 minutes"

/** Serves the threads of this runner's shards from its engine. */
export const threadEntityLayer = (host: Host, shards: Shards) =>
  ThreadEntity.toLayer(
    Effect.gen(function* () {
      const { api, liveText, joinOutside, joinFinished } = host.engine
      const { entityId: threadId, shardId } = yield* Entity.CurrentAddress
      const pulls = yield* makePulls(api, threadId)
      const { use, leave } = yield* makeKeeper(host, threadId, shardId.toString())
      // The library closes an entity only once its calls have ended, and those that wait for news have to be told.
      yield* shards.onLoss(shardId, leave)

      return ThreadEntity.of({
        ping: () => Effect.void,
        wake: () => use(() => Effect.void),
        dispatch: ({ payload }) => use(() => api.dispatch(payload)),
        joinOutside: () => use(() => joinOutside(threadId)),
        joinFinished: () => use(() => Effect.uninterruptible(joinFinished(threadId))),
        wait: ({ payload }) =>
          use(({ over }) =>
            api["thread.wait"]({ threadId, ...payload }).pipe(
              Effect.catchTag("WaitTimedOut", () => Effect.succeed(null)),
              Effect.raceFirst(over),
            ),
          ),
        pull: ({ payload }) => use((tenure) => pulls.pull(tenure, payload)),
        unsubscribe: ({ payload }) => pulls.drop(payload.subscription),
        liveText: ({ payload }) => use(() => Effect.succeed(payload.itemIds.map((id) => liveText(id) ?? null))),
        context: () => use(() => api["thread.context"]({ threadId })),
        diff: ({ payload }) => use(() => api["thread.diff"]({ threadId, ...payload })),
        previewMerge: () => use(() => api["merge.preview"]({ sourceThreadId: threadId })),
        preview: ({ payload }) => use(() => api["checkpoint.preview"]({ threadId, ...payload })),
      })
    }),
    // The engine orders a thread's commands, and the runner that took a call has counted it against its limits.
    { concurrency: "unbounded", mailboxCapacity: "unbounded", maxIdleTime: IDLE, disableFatalDefects: true },
  )
