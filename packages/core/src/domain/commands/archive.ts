import { accept, busy, type Decision, reject } from "../decision.ts"
import { hasOpenRuns, type ThreadState } from "../thread.ts"

export const decideArchive = (thread: ThreadState): Decision => {
  if (hasOpenRuns(thread)) return reject(busy(thread))
  return thread.archived ? accept() : accept({ type: "thread.archived", data: {} })
}

export const decideUnarchive = (thread: ThreadState): Decision =>
  thread.archived ? accept({ type: "thread.unarchived", data: {} }) : accept()
