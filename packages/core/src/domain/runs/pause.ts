import type { QueuePause, RunError } from "@heddle/contracts"
import type { Events } from "../decision.ts"
import { isBudgetSpent, isPaused, type ThreadState } from "../thread.ts"
import { startQueue } from "./queue.ts"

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
