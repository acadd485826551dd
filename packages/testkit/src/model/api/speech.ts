import type { Block, ModelCall, ModelMessage } from "../dialect.ts"
import { isTranscript } from "../history.ts"

export type Spoken = Extract<Block, { readonly type: "text" | "reasoning" | "redacted_reasoning" | "tool_call" }>

/** Spells a block with the built-in agent's tools. It has none for steps or questions, so those calls are invalid. */
export const spell = (block: Block): Spoken => {
  switch (block.type) {
    case "shell":
    case "write":
    case "steps":
    case "question": {
      const { type, ...input } = block
      return { type: "tool_call", name: type, input }
    }
    case "plan":
      return { type: "text", text: block.text }
    default:
      return block
  }
}

/** What the built-in agent says in the user's name where an API demands a message. */
const FILLER = "(no content)"

/** Tells a turn from the agent's request for a local summary: no tools, a transcript, and the summary prompt. */
export const conversationOf = (
  messages: ReadonlyArray<ModelMessage>,
  hasTools: boolean,
): Pick<ModelCall, "kind" | "messages"> => {
  const [first] = messages
  const twoFromUser = messages.length === 2 && messages.every(({ role }) => role === "user")
  return !hasTools && twoFromUser && first !== undefined && isTranscript(first.text)
    ? { kind: "compaction", messages: [first] }
    : { kind: "turn", messages: messages.filter(({ role, text }) => role !== "user" || text !== FILLER) }
}
