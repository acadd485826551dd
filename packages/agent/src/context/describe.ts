import type { ContextPart } from "@heddle/contracts"
import { contextPart } from "@heddle/core"
import type { AssistantPart, ImagePart, Message } from "../api/port.ts"
import { type Context, tokensOfTools } from "./build.ts"
import { tokensOfPart } from "./tokens.ts"

const describePart = (part: AssistantPart | ImagePart, role: string, position: number): ContextPart => {
  const tokens = tokensOfPart(part)
  switch (part.type) {
    case "text":
      return contextPart(role, position, part.text)
    case "image":
      return contextPart("image", position, part.mimeType, tokens)
    case "thinking":
      return contextPart("reasoning", position, part.text)
    case "redacted_thinking":
      return contextPart("reasoning", position, "(redacted)", tokens)
    case "tool_call":
      return contextPart("tool_call", position, `${part.name} ${JSON.stringify(part.input)}`, tokens)
  }
}

const describeMessage = (message: Message, position: number): ReadonlyArray<ContextPart> => {
  if (message.role === "compaction") return []
  if (message.role === "tool") return message.results.map(({ output }) => contextPart("tool_result", position, output))
  return message.parts.map((part) => describePart(part, message.role, position))
}

export const describeParts = ({ summary, entries, target: { system, tools } }: Context): ReadonlyArray<ContextPart> => [
  contextPart("system", null, system),
  contextPart("tools", null, tools.map(({ name }) => name).join(", "), tokensOfTools(tools)),
  ...(summary === null ? [] : [contextPart("summary", summary.position, summary.text)]),
  ...entries.flatMap(({ messages, position }) => messages.flatMap((message) => describeMessage(message, position))),
]
