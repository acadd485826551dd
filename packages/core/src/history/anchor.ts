import * as Effect from "effect/Effect"
import type { Anchor } from "../projection/nativeWays.ts"
import type { RunRow } from "../projection/tables.ts"
import type { Query } from "../store/Database.ts"
import { predatesRestore } from "../store/log/epoch.ts"
import { readProviderThread } from "../store/views/threads.ts"
import { isOnPath, nearestCursor, requireRun } from "../store/views/tree.ts"

/** Null if no run from `tip` to the root has a cursor in the instance. */
export const findAnchor = (tip: RunRow, instanceId: string): Query<Anchor | null> =>
  Effect.gen(function* () {
    const run = yield* nearestCursor(tip, instanceId)
    if (run === null || run.native_position === null || run.provider_thread_id === null) return null
    const providerThread = yield* readProviderThread(run.provider_thread_id)
    if (providerThread === null) return null

    const lastRunId = providerThread.last_run_id ?? run.id
    const last = lastRunId === run.id ? run : yield* requireRun(lastRunId)
    const lastDescendsFromRun = last === run || (yield* isOnPath({ runId: run.id, depth: run.depth }, last.id))
    const anchor = { run, position: run.native_position, providerThread, last, lastDescendsFromRun }
    return { ...anchor, predatesRestore: yield* predatesRestore(providerThread) }
  })
