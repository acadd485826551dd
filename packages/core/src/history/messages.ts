import { type Item, itemIdFor, type StorageFailed } from "@heddle/contracts"
import * as Effect from "effect/Effect"
import type { History, PortableMessage } from "../provider/port.ts"
import { CHARACTERS_PER_TOKEN, IMAGE_TOKENS } from "../provider/tokens.ts"

/** What a role and its framing cost, in characters. It also bounds how many messages a budget can hold. */
const MESSAGE_OVERHEAD = 32

/** What the assistant said or did. Reasoning stays with the provider that did it, and the rest was never the model's. */
export const assistantText = (item: Item): string => {
  switch (item.type) {
    case "assistant_message":
      return item.text
    case "plan":
      return item.text === "" ? "" : `[plan]\n${item.text}`
    case "tool_call":
      return `[tool call, ${item.status}] ${item.name} ${JSON.stringify(item.input)}\n${item.output ?? ""}`.trimEnd()
    case "file_change":
      return item.changes
        .map(({ kind, path, diff }) => `[file change, ${item.status}] ${kind} ${path}\n${diff ?? ""}`.trimEnd())
        .join("\n")
    default:
      return ""
  }
}

export const fromUser = (text: string): PortableMessage => ({ role: "user", text, images: [] })

export const summaryText = (summary: string): string =>
  `The earlier part of this conversation was compacted into this summary:\n\n${summary}`

/** Null for anything but a compaction that completed and shows its summary. */
export const summaryIn = (item: Item): string | null =>
  item.type === "compaction" && item.status === "completed" ? item.summary : null

/** A summary that Heddle asked for stands for everything before it, on every provider. A driver's own binds only that driver. */
export const replacesHistory = (item: Item): boolean =>
  item.type === "compaction" && item.strategy === "local" && item.native === undefined && summaryIn(item) !== null

/** An item as any model can read it, or null if no model is given it. */
export const messageOf = (
  history: Pick<History, "prompt">,
  item: Item,
): Effect.Effect<PortableMessage | null, StorageFailed> => {
  if (item.type === "user_message") return Effect.map(history.prompt(item), (prompt) => ({ role: "user", ...prompt }))
  if (replacesHistory(item)) return Effect.succeed(fromUser(summaryText(summaryIn(item) ?? "")))
  const text = assistantText(item)
  return Effect.succeed(text === "" ? null : { role: "assistant", text, images: [] })
}

/** Whether the item shows that its run's message got past the hooks. */
export const isReply = (item: Item): boolean => item.type === "reasoning" || assistantText(item) !== ""

/** For an item in a run with no reply. A steer joins its run only once it has passed the hooks. */
export const unansweredMark = (item: Item): Pick<PortableMessage, "unanswered"> =>
  item.runId !== null && item.type === "user_message" && item.id === itemIdFor(item.runId, 0)
    ? { unanswered: true }
    : {}

export const withoutImages = (message: PortableMessage): PortableMessage => {
  const { text, images } = message
  if (images.length === 0) return message
  const mark = `[${images.length} image${images.length === 1 ? "" : "s"} left out]`
  return { ...message, text: text === "" ? mark : `${text}\n\n${mark}`, images: [] }
}

/** In characters, like every budget. */
export const sizeOf = (messages: ReadonlyArray<PortableMessage>): number =>
  messages.reduce(
    (size, { text, images }) =>
      size + MESSAGE_OVERHEAD + text.length + images.length * IMAGE_TOKENS * CHARACTERS_PER_TOKEN,
    0,
  )

/** Keeps both ends, which is where a long text says the most, and splits no surrogate pair. */
export const clip = (text: string, length: number): string => {
  if (text.length <= length) return text
  const half = Math.floor(length / 2)
  const start = text.slice(0, half).replace(/\p{Cs}$/u, "")
  const end = text.slice(text.length - half).replace(/^\p{Cs}/u, "")
  return `${start}\n[… ${text.length - start.length - end.length} characters left out …]\n${end}`
}
