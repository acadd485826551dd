import { type Attachment, type DispatchMessage, InvalidRequest } from "@heddle/contracts"
import { accept, archived, busy, type Decision, notSupported, reject } from "../decision.ts"
import { enqueue } from "../runs/queue.ts"
import { isBusy, type ThreadState } from "../thread.ts"

export const decideMessage = (
  thread: ThreadState,
  command: DispatchMessage,
  attachments: ReadonlyArray<Attachment>,
): Decision => {
  const { text, messageId, modelSelection, createdBy, creationSource } = command
  const mode = command.dispatchMode?.type ?? "queue_after_active"
  if (thread.archived) return reject(archived(thread))
  if (text.trim() === "" && attachments.length === 0) {
    return reject(
      new InvalidRequest({ field: "text", message: "text: the message is empty. Give text or an attachment." }),
    )
  }
  if (isBusy(thread) && mode === "start_immediately") return reject(busy(thread, "dispatchMode.type"))
  if (isBusy(thread) && mode !== "queue_after_active") {
    return reject(notSupported("dispatchMode.type", `"${mode}"`, "Queue the message, or send run.interrupt first."))
  }

  const message = { text, inputIntent: isBusy(thread) ? "queued_turn" : "turn_start", messageId, attachments }
  return accept(...enqueue(thread, { kind: "turn", message, modelSelection, createdBy, creationSource }))
}
