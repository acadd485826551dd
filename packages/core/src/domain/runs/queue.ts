/** Which run starts next, and when the queue pauses and goes on. */
import { type EventOf, type ModelSelection, type QueuePause, type RunError, runIdFor } from "@heddle/contracts"
import type { Events } from "../decision.ts"
import { isBudgetSpent, isPaused, placeInQueue, type QueuedRun, type ThreadState } from "../thread.ts"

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

/*
 * A paused queue starts no run. The pause lasts until it is resumed, or until the thread has no run left.
 * While the budget is spent nothing resumes it, since its first message would only be used up.
 */

const REASONS: ReadonlyMap<string | undefined, QueuePause["reason"]> = new Map([
  ["ProviderRateLimited", "rate_limit"],
  ["ProviderNotLoggedIn", "login"],
  ["BudgetExceeded", "budget"],
])

export const paused = (pause: QueuePause): Events => [{ type: "queue.paused", data: pause }]

/** Pauses the runs that would fail as this one did. An earlier pause stays, so a reset never undoes a person's. */
export const pauseAfterRun = (thread: ThreadState, error: RunError | null): Events => {
  if (thread.queue.length === 0 || thread.pause !== undefined) return []
  if (isBudgetSpent(thread)) return paused({ reason: "budget" })
  const reason = REASONS.get(error?._tag)
  if (reason === undefined) return []
  return paused({ reason, ...(error?.resetsAt !== undefined && { resumesAt: error.resetsAt }) })
}

export const unpaused = ({ pause: _, ...thread }: ThreadState): ThreadState => thread

export const resumed: Events = [{ type: "queue.resumed", data: {} }]

export const resumeQueue = (thread: ThreadState): Events => [
  ...(thread.pause === undefined ? [] : resumed),
  ...startQueue(unpaused(thread)),
]

/** When the queue goes on by itself, in milliseconds since the epoch. A half-restored folder holds it back. */
export const resetTimeOf = (thread: ThreadState): number | null =>
  isPaused(thread) && thread.restore === null && thread.pause?.resumesAt !== undefined
    ? Date.parse(thread.pause.resumesAt)
    : null

/** Goes on with a queue whose limit has reset by `now`. */
export const decideReset = (thread: ThreadState, now: number): Events => {
  const time = resetTimeOf(thread)
  if (time === null || time > now) return []
  return isBudgetSpent(thread) ? paused({ reason: "budget" }) : resumeQueue(thread)
}
