import { accept, busy, type Decision, reject } from "../decision.ts"
import { isBusy, type ThreadState } from "../thread.ts"
import { cancelRuns } from "./interrupt.ts"

/** The runs of a paused queue are cancelled. */
export const decideDelete = (thread: ThreadState): Decision =>
  isBusy(thread) ? reject(busy(thread)) : accept(...cancelRuns(thread.queue), { type: "thread.deleted", data: {} })
