import { type Compact, NothingToCompact } from "@heddle/contracts"
import { accept, archived, type Decision, reject } from "../decision.ts"
import { enqueue } from "../runs/queue.ts"
import { hasOpenRuns, type ThreadState } from "../thread.ts"

export const decideCompact = (thread: ThreadState, command: Compact): Decision => {
  const { strategy = "auto", instructions, createdBy, creationSource } = command
  if (thread.archived) return reject(archived(thread))
  if (thread.head === null && !hasOpenRuns(thread)) {
    const message = `Thread "${thread.id}" has no history to compact. Send a message first.`
    return reject(new NothingToCompact({ threadId: thread.id, field: "threadId", message }))
  }

  const compaction = { strategy, instructions }
  return accept(...enqueue(thread, { kind: "compaction", compaction, createdBy, creationSource }))
}
