import { estimateTokens, IMAGE_TOKENS } from "@heddle/core"
import type { AssistantPart, ImagePart, Message } from "../api/port.ts"

export const tokensOfPart = (part: AssistantPart | ImagePart): number => {
  switch (part.type) {
    case "text":
    case "thinking":
      return estimateTokens(part.text)
    case "redacted_thinking":
      return estimateTokens(part.data)
    case "tool_call":
      return estimateTokens(part.name + JSON.stringify(part.input))
    case "image":
      return IMAGE_TOKENS
  }
}

export const sum = (counts: ReadonlyArray<number>): number => counts.reduce((total, count) => total + count, 0)

export const tokensOf = (message: Message): number => {
  if (message.role === "compaction") return estimateTokens(String(message.block.content))
  if (message.role === "tool") return sum(message.results.map(({ output }) => estimateTokens(output)))
  return sum(message.parts.map(tokensOfPart))
}
