import type {
  BetaMessageParam,
  BetaContentBlockParam as Block,
} from "@anthropic-ai/sdk/resources/beta/messages/messages"
import { isBlank, NO_CONTENT, resultText, sendableParts, type UserPart, wellFormed } from "../content.ts"
import type { AssistantPart, Message, ToolResult } from "../port.ts"
import { argumentsOf, plainName, withValidCalls } from "../toolCalls.ts"

export interface Turn {
  readonly role: "user" | "assistant"
  readonly content: Array<Block>
}

const userBlock = (part: UserPart): Block =>
  part.type === "text"
    ? part
    : { type: "image", source: { type: "base64", media_type: part.mimeType, data: part.base64 } }

const assistantBlocks = (part: AssistantPart): ReadonlyArray<Block> => {
  switch (part.type) {
    case "text":
      return isBlank(part.text) ? [] : [{ type: "text", text: wellFormed(part.text) }]
    case "thinking":
      return part.signature === null ? [] : [{ type: "thinking", thinking: part.text, signature: part.signature }]
    case "redacted_thinking":
      return [{ type: "redacted_thinking", data: part.data }]
    case "tool_call":
      return [{ type: "tool_use", id: part.id, name: part.name, input: argumentsOf(part) }]
  }
}

const resultBlock = (result: ToolResult): Block => ({
  type: "tool_result",
  tool_use_id: result.callId,
  content: resultText(result),
  ...(result.isError && { is_error: true }),
})

const turnOf = (message: Message): Turn => {
  switch (message.role) {
    case "user":
      return { role: "user", content: sendableParts(message.parts).map(userBlock) }
    case "tool":
      return { role: "user", content: message.results.map(resultBlock) }
    case "compaction":
      return { role: "assistant", content: [{ ...message.block, type: "compaction" }] }
    case "assistant": {
      // A reply that was cut off may end in thinking, which the API refuses as a last block.
      const blocks = message.parts.flatMap(assistantBlocks)
      const last = blocks.findLastIndex(({ type }) => type === "text" || type === "tool_use")
      return { role: "assistant", content: blocks.slice(0, last + 1) }
    }
  }
}

const emptyUserTurn = (): Turn => ({ role: "user", content: [{ type: "text", text: NO_CONTENT }] })

const isCompaction = (turn: Turn | undefined): boolean => turn?.content[0]?.type === "compaction"

/** Turns that alternate, beginning with the user's or a compaction block. A new reply can only follow the user's. */
export const turnsOf = (messages: ReadonlyArray<Message>, wantsNewReply: boolean): Array<Turn> => {
  const turns: Array<Turn> = []
  for (const turn of withValidCalls(messages, (id) => plainName(id, 64)).map(turnOf)) {
    const last = turns.at(-1)
    if (last?.role === turn.role && !isCompaction(last)) last.content.push(...turn.content)
    else if (turn.content.length > 0) turns.push(turn)
  }
  if (turns[0]?.role !== "user" && !isCompaction(turns[0])) turns.unshift(emptyUserTurn())
  if (turns.at(-1)?.role !== "user" && wantsNewReply) turns.push(emptyUserTurn())
  return turns
}

/** Which of a request's images a complaint such as `messages.4.content.1.image…` is about, counted from 0. */
export const imagePointedAt = (words: string, turns: ReadonlyArray<BetaMessageParam>): number | undefined => {
  const [, turn, block] = /messages\.(\d+)\.content\.(\d+)\.image/.exec(words) ?? []
  const blocksOf = (content: BetaMessageParam["content"] = []): ReadonlyArray<{ readonly type: string }> =>
    typeof content === "string" ? [] : content
  const pointed = blocksOf(turns[Number(turn)]?.content)[Number(block)]
  const images = turns.flatMap(({ content }) => blocksOf(content)).filter(({ type }) => type === "image")
  return pointed?.type === "image" ? images.indexOf(pointed) : undefined
}

export const CACHED = { cache_control: { type: "ephemeral" } } as const

/**
 * Marks the ends of the last two user turns. The last writes the cache for the next request. The one
 * before is where the previous request wrote it, which the server's short look-back could miss.
 */
export const withCacheMarks = (turns: ReadonlyArray<Turn>): Array<Turn> => {
  const marked = turns.filter(({ role }) => role === "user").slice(-2)
  return turns.map((turn) => {
    const last = turn.content.at(-1)
    if (last === undefined || !marked.includes(turn)) return turn
    return { ...turn, content: turn.content.with(-1, { ...last, ...CACHED }) }
  })
}
