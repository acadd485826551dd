import {
  CheckpointNotFound,
  type HeddleError,
  parseCheckpointId,
  RunNotEnded,
  RunNotFound,
  runIdFor,
  type SourcePoint,
} from "@heddle/contracts"
import * as Effect from "effect/Effect"
import type { Point, ThreadState } from "../domain/thread.ts"
import { pointOf } from "../projection/runs.ts"
import type { RunRow } from "../projection/tables.ts"
import type { Query } from "../store/Database.ts"
import { readThread } from "../store/views/threads.ts"
import { isOnPath, readRun, requireRun } from "../store/views/tree.ts"

export const pointAt = (runId: string | null): Query<Point> =>
  runId === null ? Effect.succeed(null) : Effect.map(requireRun(runId), pointOf)

/** One of the thread's own runs that has started or may yet, or one that it inherited. A steer stands for the run that took it in. */
const reachableRun = (thread: ThreadState, runId: string): Query<RunRow | null> =>
  Effect.gen(function* () {
    const run = yield* readRun(runId)
    if (run === null) return null
    if (run.steered_into !== null) return yield* reachableRun(thread, run.steered_into)
    // It was cancelled, or was a steer that a hook blocked.
    if (run.started_at === null && run.ended_at !== null) return null
    // A later one belongs to an import that has not finished.
    if (run.thread_id === thread.id) return run.ordinal <= thread.runCount ? run : null
    return (yield* isOnPath({ runId, depth: run.depth }, thread.base?.runId ?? null)) ? run : null
  })

const endedPoint = (thread: ThreadState, run: RunRow, field: string): Effect.Effect<Point, RunNotEnded> => {
  if (run.ended_at !== null) return Effect.succeed(pointOf(run))
  const message = `${field}: run "${run.id}" has not ended. Wait for it with thread.wait, or choose an earlier run.`
  return new RunNotEnded({ threadId: thread.id, field, message })
}

/** Whether the other thread started at a place that this one has inherited. */
const inheritsStartOf = (thread: ThreadState, other: ThreadState): Query<boolean> =>
  other.base === null
    ? Effect.succeed(other.rootThreadId === thread.rootThreadId)
    : isOnPath(other.base, thread.base?.runId ?? null)

export const checkpointPoint = (thread: ThreadState, checkpointId: string, field: string): Query<Point, HeddleError> =>
  Effect.gen(function* () {
    const named = parseCheckpointId(checkpointId)
    if (named?.ordinal === 0) {
      const owner = yield* readThread(named.threadId)
      if (owner !== null && (yield* inheritsStartOf(thread, owner))) return yield* pointAt(owner.base?.runId ?? null)
    } else if (named !== null) {
      const run = yield* reachableRun(thread, runIdFor(named.threadId, named.ordinal))
      if (run !== null) return yield* endedPoint(thread, run, field)
    }
    const message = `${field}: "${checkpointId}" is not a checkpoint of thread "${thread.id}" or of the history that it inherits. List them with thread.get.`
    return yield* new CheckpointNotFound({ threadId: thread.id, field, message })
  })

export const requireReachableRun = (thread: ThreadState, runId: string, field: string): Query<RunRow, HeddleError> =>
  Effect.gen(function* () {
    const run = yield* reachableRun(thread, runId)
    if (run !== null) return run
    const message = `${field}: "${runId}" is not a run that thread "${thread.id}" started or inherited. List its runs with thread.runs.`
    return yield* new RunNotFound({ threadId: thread.id, field, message })
  })

const runPoint = (thread: ThreadState, runId: string, field: string): Query<Point, HeddleError> =>
  Effect.flatMap(requireReachableRun(thread, runId, field), (run) => endedPoint(thread, run, field))

/** A run that has started, so that there is a conversation before it. It need not have ended. */
export const startedRun = (thread: ThreadState, runId: string, field: string): Query<RunRow, HeddleError> =>
  Effect.filterOrFail(
    requireReachableRun(thread, runId, field),
    (run) => run.started_at !== null,
    () => {
      const message = `${field}: run "${runId}" is still queued. Wait for it to start, or choose an earlier run.`
      return new RunNotEnded({ threadId: thread.id, field, message })
    },
  )

export const forkPoint = (
  source: ThreadState,
  point: SourcePoint = { type: "latest_stable" },
): Query<Point, HeddleError> => {
  switch (point.type) {
    case "latest_stable":
      return pointAt(source.active === null ? (source.head?.runId ?? null) : source.active.parentRunId)
    case "run":
      return runPoint(source, point.runId, "sourcePoint.runId")
    case "before_run":
      return Effect.flatMap(startedRun(source, point.runId, "sourcePoint.runId"), (run) => pointAt(run.parent_id))
    case "checkpoint":
      return checkpointPoint(source, point.checkpointId, "sourcePoint.checkpointId")
  }
}
