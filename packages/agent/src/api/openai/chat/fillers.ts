import { createHash } from "node:crypto"
import { NO_CONTENT } from "../../content.ts"
import type { AssistantPart, Message } from "../../port.ts"
import { isCall } from "../../toolCalls.ts"
import type { Quirks } from "../quirks.ts"
import { type ChatReplay, chatReplayOf } from "./replay.ts"

/* What stands in where a server demands something that the history does not have. */

export const shortId = (id: string): string =>
  /^[a-z\d]{9}$/i.test(id) ? id : createHash("sha256").update(id).digest("hex").slice(0, 9)

const EMPTY_REPLY: Message = { role: "assistant", parts: [{ type: "text", text: NO_CONTENT }] }

const NO_REASONING: AssistantPart = {
  type: "thinking",
  text: NO_CONTENT,
  signature: null,
  replay: { field: "reasoning_content" } satisfies ChatReplay,
}

const NO_SIGNATURE = { extra_content: { google: { thought_signature: "skip_thought_signature_validator" } } }

type Parts = ReadonlyArray<AssistantPart>

const withReasoning = (parts: Parts): Parts =>
  parts.some((part) => chatReplayOf(part).field === "reasoning_content") ? parts : [NO_REASONING, ...parts]

/** Gemini signs only the first call of a reply. */
const withSignature = (parts: Parts): Parts => {
  const first = parts.find(isCall)
  if (first === undefined) return parts
  const { call, ...replay } = chatReplayOf(first)
  if (call?.extra_content !== undefined) return parts
  return parts.with(parts.indexOf(first), { ...first, replay: { ...replay, call: { ...call, ...NO_SIGNATURE } } })
}

/** A message that needs no filler stays the same object, and is not encoded again. */
export const withFillers = (messages: ReadonlyArray<Message>, quirks: Quirks): ReadonlyArray<Message> => {
  if (quirks.size === 0) return messages
  const needsReply = (message: Message, at: number): boolean =>
    quirks.has("replyAfterResults") && message.role === "user" && messages[at - 1]?.role === "tool"
  return messages
    .flatMap((message, at) => (needsReply(message, at) ? [EMPTY_REPLY, message] : [message]))
    .map((message) => {
      if (message.role !== "assistant") return message
      const reasoned = quirks.has("reasoningEverywhere") ? withReasoning(message.parts) : message.parts
      const parts = quirks.has("signaturesEverywhere") ? withSignature(reasoned) : reasoned
      return parts === message.parts ? message : { ...message, parts }
    })
}
