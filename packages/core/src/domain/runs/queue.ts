import { type EventOf, type ModelSelection, runIdFor } from "@heddle/contracts"
import type { Events } from "../decision.ts"
import { placeInQueue, type QueuedRun, type ThreadState } from "../thread.ts"

type Startable = Pick<QueuedRun, "runId" | "modelSelection">

/** A run's model selection takes force when it starts, so it never changes the runs queued before it. */
export const start = (thread: ThreadState, run: Startable | undefined): Events => {
  if (run === undefined || thread.restore !== null || thread.pause !== undefined) return []
  const started: Events = [{ type: "run.started", data: { runId: run.runId, parentRunId: thread.head?.runId ?? null } }]
  if (run.modelSelection === null) return started
  return [{ type: "thread.updated", data: { settings: { modelSelection: run.modelSelection } } }, ...started]
}

/** What will be in force once the runs before a new one have started. */
export const selectionAfterQueue = ({ queue, settings }: ThreadState, ahead?: QueuedRun["ahead"]): ModelSelection =>
  queue.slice(0, placeInQueue(queue, ahead)).findLast((run) => run.modelSelection !== null)?.modelSelection ??
  settings.modelSelection

export const startQueue = (thread: ThreadState): Events =>
  thread.active === null ? start(thread, thread.queue[0]) : []

/** Adds a run to the queue, and starts the front one if none is active. */
export const enqueue = (thread: ThreadState, run: Omit<EventOf<"run.queued">["data"], "runId" | "ordinal">): Events => {
  const ordinal = thread.runCount + 1
  const runId = runIdFor(thread.id, ordinal)
  const isFirst = placeInQueue(thread.queue, run.ahead) === 0
  const front = isFirst ? { runId, modelSelection: run.modelSelection ?? null } : thread.queue[0]
  return [
    { type: "run.queued", data: { runId, ordinal, ...run } },
    ...(thread.active === null ? start(thread, front) : []),
  ]
}
