import type { ForkedFrom, ForkThread } from "@heddle/contracts"
import { accept, type Decision, notSupported, reject } from "../decision.ts"
import type { Point } from "../point.ts"
import type { ThreadState } from "../thread.ts"
import { openTransfer, transferIdFor } from "../transfers.ts"
import { givenSettings, idTaken } from "./settings.ts"

/** Writes a new thread that points at a run of the source. It copies nothing, and leaves the source alone. */
export const decideFork = (
  existing: ThreadState | null,
  command: ForkThread,
  source: ThreadState,
  point: Point,
): Decision => {
  const { targetThreadId, createdBy, creationSource } = command
  if (existing !== null) return reject(idTaken(targetThreadId, "targetThreadId"))
  if (command.workspace === "isolated") {
    return reject(
      notSupported("workspace", '"isolated"', "Fork, then give the fork a worktreePath with thread.update."),
    )
  }

  const title = source.settings.title === null ? null : `${source.settings.title} (fork)`
  const forkedFrom: ForkedFrom =
    point === null
      ? { type: "start", threadId: source.id }
      : { type: "run", threadId: source.id, runId: point.head.runId }
  return accept(
    {
      type: "thread.created",
      data: {
        settings: { ...source.settings, title, ...givenSettings(command) },
        rootThreadId: source.rootThreadId,
        privateFolderOf: source.privateFolderOf,
        forkedFrom,
        base: point?.head ?? null,
        createdBy,
        creationSource,
      },
    },
    ...openTransfer(transferIdFor(targetThreadId, 1), "fork", source.id, point),
  )
}
