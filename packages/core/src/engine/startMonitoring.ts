import * as Effect from "effect/Effect"
import { Monitor } from "../Monitor.ts"
import { Database } from "../store/Database.ts"
import { readThread, readThreadsWithOpenWork } from "../store/views/threads.ts"
import { Owners } from "../thread/Owners.ts"
import { Runner } from "./runs/Runner.ts"
import { Sessions } from "./runs/Sessions.ts"

export const startMonitoring = (owns: (threadId: string) => boolean = () => true) =>
  Effect.gen(function* () {
    const monitor = yield* Monitor
    const { read } = yield* Database
    const runner = yield* Runner
    const sessions = yield* Sessions
    yield* (yield* Owners).onCommit(monitor.published)
    const busyThreads = read(
      Effect.flatMap(readThreadsWithOpenWork, (ids) => Effect.forEach(ids.filter(owns), readThread)),
    )
    monitor.opened(
      Effect.map(busyThreads, (threads) => ({
        activeRuns: threads.filter((thread) => thread?.active).length,
        queuedRuns: threads.reduce((total, thread) => total + (thread?.queue.length ?? 0), 0),
        linedUpRuns: runner.linedUp(),
        askingRuns: threads.filter((thread) => thread?.active?.pendingRequests.length).length,
        sessions: sessions.count(),
      })),
    )
  })
