import { type CreateThread, InvalidRequest } from "@heddle/contracts"
import { accept, type Decision, reject } from "../decision.ts"
import type { ThreadState } from "../thread.ts"
import { type Copy, inCopy } from "./fork.ts"
import { defaultSettings, givenSettings, idTaken } from "./settings.ts"

const contradictionIn = ({ workspace, baseRef, branch }: CreateThread): InvalidRequest | null => {
  if (workspace === "isolated" && branch !== undefined) {
    const message = "branch: an isolated thread gets a new branch. Give baseRef to say where that starts."
    return new InvalidRequest({ field: "branch", message })
  }
  if (workspace === "isolated" || baseRef === undefined) return null
  const message = 'baseRef: only an isolated thread has one. Set workspace to "isolated", or leave it out.'
  return new InvalidRequest({ field: "baseRef", message })
}

export const decideCreate = (
  existing: ThreadState | null,
  command: CreateThread,
  copy: Copy | null = null,
): Decision => {
  const { threadId, modelSelection, createdBy, creationSource } = command
  if (existing !== null) return reject(idTaken(existing, "threadId"))
  const contradiction = contradictionIn(command)
  if (contradiction !== null) return reject(contradiction)

  const { settings, ...workspace } =
    copy === null ? { settings: {}, privateFolderOf: threadId } : inCopy(threadId, copy)
  return accept({
    type: "thread.created",
    data: {
      settings: { ...defaultSettings, modelSelection, ...givenSettings(command), ...settings },
      rootThreadId: threadId,
      ...workspace,
      forkedFrom: null,
      base: null,
      createdBy,
      creationSource,
    },
  })
}
