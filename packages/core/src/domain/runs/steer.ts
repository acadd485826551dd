import type { EventOf, ModelSelection, RunError } from "@heddle/contracts"
import type { Events } from "../decision.ts"
import type { ActiveRun, QueuedRun, ThreadState } from "../thread.ts"
import { addItems } from "./progress.ts"

/*
 * A steer is a run at the front of the queue, and leaves it in one commit: the active run takes its message in, a hook
 * refuses it, it is cancelled, or it starts like any other. So no failure can lose or double it. No agent can hand a
 * message back, so one that has been sent is cancelled only along with the run that it was sent into.
 */

export type QueuedMessage = NonNullable<EventOf<"run.queued">["data"]["message"]>

export const keepsSelection = (inForce: ModelSelection, asked: ModelSelection | null | undefined): boolean =>
  asked === null ||
  asked === undefined ||
  (asked.instanceId === inForce.instanceId &&
    asked.model === inForce.model &&
    asked.options?.effort === inForce.options?.effort)

/** The steers that the active run may take in, in order. None passes one that needs a run of its own. */
export const waitingSteers = ({ active, queue, settings }: ThreadState): ReadonlyArray<QueuedRun> => {
  if (active?.kind !== "turn" || active.interruptRequested) return []
  const barrier = queue.findIndex(
    (run) => run.ahead !== "steer" || !keepsSelection(settings.modelSelection, run.modelSelection),
  )
  return barrier < 0 ? queue : queue.slice(0, barrier)
}

type Steered = EventOf<"run.steered">["data"]

/** No event if it was cancelled first. */
export const decideSteerSent = (thread: ThreadState, steer: Steered): Events =>
  thread.active?.runId === steer.intoRunId && waitingSteers(thread).some(({ runId }) => runId === steer.runId)
    ? [{ type: "steer.sent", data: steer }]
    : []

/** The run that the steer is on its way into, unless one of the two has ended. */
const receiverOf = ({ active, queue }: ThreadState, { runId, intoRunId }: Steered): ActiveRun | null =>
  active?.runId === intoRunId && queue.some((run) => run.runId === runId) ? active : null

export const decideSteerLanded = (thread: ThreadState, steer: Steered, message: QueuedMessage): Events => {
  const run = receiverOf(thread, steer)
  if (run === null) return []
  return [{ type: "run.steered", data: steer }, ...addItems(run, [{ type: "user_message", ...message }])]
}

/** Its text becomes no item, and so is in no history. */
export const decideSteerBlocked = (thread: ThreadState, steer: Steered, error: RunError): Events => {
  const run = receiverOf(thread, steer)
  if (run === null) return []
  const notice = {
    type: "notice",
    code: "steer_blocked",
    text: `A steer did not get into this turn. ${error.message}`,
  } as const
  return [{ type: "steer.blocked", data: { runId: steer.runId, error } }, ...addItems(run, [notice])]
}

/** Whether the active run's session may hold a steer that was cancelled, and that no later turn must see. */
export const mayHoldCancelledSteer = ({ active, queue }: ThreadState): boolean =>
  active?.sentSteers?.some((runId) => !queue.some((run) => run.runId === runId)) === true
