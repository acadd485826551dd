import type { Answer, Block, ModelCall, Refusal } from "./dialect.ts"
import { type ReceivedHistory, summaryOf } from "./history.ts"

export interface ModelRequest extends ModelCall {
  readonly history: ReceivedHistory
  /** The request as it was sent. */
  readonly body: unknown
}

/** A held answer streams its text, then stays open until the server's `release`. */
export type ModelReply = (Answer & { readonly hold?: boolean }) | { readonly refusal: Refusal }

export type Script = (request: ModelRequest) => ModelReply

const refusals: ReadonlyArray<Refusal> = ["unauthorized", "rate_limited", "server_error", "too_long"]

const actionFor = (verb: string, argument: string): Block | null => {
  const [first = "", ...rest] = argument.split(" ")
  switch (verb) {
    case "!shell":
      return { type: "shell", command: argument }
    case "!write":
      return { type: "write", path: first, content: `${rest.join(" ")}\n` }
    case "!steps":
      return { type: "steps", steps: [first, ...rest] }
    case "!plan":
      return { type: "plan", text: argument }
    case "!ask":
      return { type: "question", question: "Which one?", options: [first, ...rest] }
    default:
      return null
  }
}

/**
 * The default script. The newest prompt says what to do:
 *
 * | Prompt | Reply |
 * | --- | --- |
 * | `!shell COMMAND`, `!write PATH TEXT`, `!steps A B`, `!plan TEXT`, `!ask A B` | that tool call, then `done` |
 * | `!think TEXT` | reasoning, then text |
 * | `!hold …` | text, and the stream stays open |
 * | `!refuse KIND` | an HTTP error |
 * | `!tokens N` | text that reports N input tokens |
 * | anything else | `re: PROMPT` |
 */
export const directedByPrompt: Script = ({ kind, history }) => {
  const usage = { input: 100 + 10 * history.prompts.length, cacheRead: 20, output: 5 }
  if (kind === "compaction") return { usage, blocks: [{ type: "text", text: summaryOf(history.prompts) }] }

  const sincePrompt = history.messages.slice(history.messages.findLastIndex(({ role }) => role === "user") + 1)
  if (sincePrompt.some(({ role }) => role === "tool")) return { usage, blocks: [{ type: "text", text: "done" }] }

  const prompt = history.prompts.at(-1) ?? ""
  const [verb = "", ...words] = prompt.split(" ")
  const argument = words.join(" ")
  const action = actionFor(verb, argument)
  if (action !== null) return { usage, blocks: [action] }

  const refusal = verb === "!refuse" ? refusals.find((known) => known === words[0]) : undefined
  if (refusal !== undefined) return { refusal }

  const text: Block = { type: "text", text: `re: ${prompt}` }
  if (verb === "!think") return { usage, blocks: [{ type: "reasoning", text: argument }, text] }
  if (verb === "!tokens") return { usage: { ...usage, input: Number(words[0]) }, blocks: [text] }
  return { usage, blocks: [text], hold: verb === "!hold" }
}
