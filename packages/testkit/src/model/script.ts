import type { IncomingHttpHeaders } from "node:http"
import type { Answer, Block, Dialect, ModelCall, Refusal, Usage } from "./dialect.ts"
import { type ReceivedHistory, summaryOf } from "./history.ts"

export interface ModelRequest extends ModelCall {
  readonly history: ReceivedHistory
  readonly transport: Dialect["transport"]
  readonly headers: IncomingHttpHeaders
  /** The request as it was sent. */
  readonly body: unknown
}

export interface Streamed extends Omit<Answer, "usage"> {
  /** By default the real sizes if the server has a window, and otherwise small made-up counts. */
  readonly usage?: Usage
  /** Streams its text, then stays open until the server's `release`. */
  readonly hold?: boolean
  /** Streams its text, then loses the connection. */
  readonly cut?: boolean
  /** Streams its text, then this error in place of an end. */
  readonly failWith?: Refusal
}

export interface Refused {
  readonly refusal: Refusal
  /** Such as `retry-after` or `retry-after-ms`. */
  readonly headers?: Readonly<Record<string, string>>
}

export type ModelReply = Streamed | Refused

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
  if (kind === "compaction") return { blocks: [{ type: "text", text: summaryOf(history.prompts) }] }

  const sincePrompt = history.messages.slice(history.messages.findLastIndex(({ role }) => role === "user") + 1)
  if (sincePrompt.some(({ role }) => role === "tool")) return { blocks: [{ type: "text", text: "done" }] }

  const prompt = history.prompts.at(-1) ?? ""
  const [verb = "", ...words] = prompt.split(" ")
  const argument = words.join(" ")
  const action = actionFor(verb, argument)
  if (action !== null) return { blocks: [action] }

  const refusal = verb === "!refuse" ? refusals.find((known) => known === words[0]) : undefined
  if (refusal !== undefined) return { refusal }

  const text: Block = { type: "text", text: `re: ${prompt}` }
  if (verb === "!think") return { blocks: [{ type: "reasoning", text: argument }, text] }
  if (verb === "!tokens") return { usage: { input: Number(words[0]), cacheRead: 20, output: 5 }, blocks: [text] }
  return { blocks: [text], hold: verb === "!hold" }
}
