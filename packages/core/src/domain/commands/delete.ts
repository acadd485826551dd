import { accept, busy, type Decision, reject } from "../decision.ts"
import { isBusy, type ThreadState } from "../thread.ts"

export const decideDelete = (thread: ThreadState): Decision =>
  isBusy(thread) ? reject(busy(thread)) : accept({ type: "thread.deleted", data: {} })
