import { identity } from "effect/Function"
import type { AssistantPart, ImagePart, Message } from "../api/port.ts"

/** A message as plain text, a piece for each part or result. `shorten` is applied to what tools were given and gave. */
export const piecesOf = (message: Message, shorten: (text: string) => string = identity): ReadonlyArray<string> => {
  const textOf = (part: AssistantPart | ImagePart): ReadonlyArray<string> => {
    if (part.type === "text") return [part.text]
    if (part.type === "image") return [`[Attached ${part.mimeType}]`]
    return part.type === "tool_call" ? [`[tool call] ${part.name} ${shorten(JSON.stringify(part.input))}`] : []
  }
  if (message.role === "compaction") return []
  if (message.role === "tool") return message.results.map(({ output }) => `[tool result] ${shorten(output)}`)
  return message.parts.flatMap(textOf)
}

export const inWords = (message: Message): string => piecesOf(message).join("\n")
