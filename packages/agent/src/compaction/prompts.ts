import type { Attachment } from "@heddle/contracts"
import { mediaNotes } from "../context/entries.ts"

export const SUMMARY_SYSTEM =
  "You summarise a coding agent's conversation, so that the agent can carry on from the summary alone."

export const SUMMARY_PROMPT = `Write a summary of the conversation above. It will take the conversation's place, so keep all that the work still depends on:

- what the user asked for, with their constraints and preferences;
- what has been done, decided and found out, and what was tried and failed;
- the files that were read or changed, with exact paths, names and commands;
- what is in progress, and what remains.

If the conversation begins with an earlier summary, carry over what still holds. Do not continue the work, and answer with the summary only.`

/** Keeps both ends, which is where a long text says the most. */
export const clip = (text: string, length: number): string => {
  if (text.length <= length) return text
  const half = Math.floor(length / 2)
  const end = half === 0 ? "" : text.slice(-half)
  return `${text.slice(0, half)}\n[… ${text.length - 2 * half} characters left out …]\n${end}`
}

/** The message that a turn is working on. */
export interface OpenRequest {
  readonly position: number
  readonly text: string
  readonly attachments: ReadonlyArray<Attachment>
}

const GO_ON = "The conversation was compacted. Go on with the task from where you were, or say so if it is done."

const TOO_LARGE =
  "The request exceeded the model's size limit, so the conversation was compacted and its attachments were left out. Go on if you can. If you need what was left out, tell the user to send something smaller."

/** `request` is given again from its source, unless the kept tail still holds it. */
export const continuation = (overflow: boolean, request: OpenRequest | null, requestLength: number): string => {
  const lead = overflow ? TOO_LARGE : GO_ON
  if (request === null) return lead
  return [lead, "The user's request was:", clip(request.text, requestLength), ...mediaNotes(request.attachments)].join(
    "\n\n",
  )
}
