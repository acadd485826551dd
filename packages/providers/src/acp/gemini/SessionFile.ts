import { existsSync } from "node:fs"
import { appendFile } from "node:fs/promises"
import * as Option from "effect/Option"
import * as Predicate from "effect/Predicate"
import { linesFrom } from "../../files.ts"
import type { Update } from "../frames.ts"
import { Estimates } from "./Estimates.ts"
import {
  type Call,
  decodeMessage,
  isPrompt,
  type Message,
  type Tokens,
  takesSummary,
  usageOf,
  wordsOf,
} from "./messages.ts"

const SHORTENED = /<tool_output_masked>|\[Tool output collapsed from previous turn|\[Binary content omitted from/
const SHORTENED_NOTICE = {
  sessionUpdate: "_notice",
  code: "history_shortened",
  text: "Gemini CLI has cut down older tool outputs or images, so the model has less of them than the thread shows.",
} as const

/** Reads a session file as it grows. A message is written again whenever one of its calls changes. */
export class SessionFile {
  readonly path: string
  /** The id of the model's last message. */
  tip: string | undefined
  /** Whether the history has gained a message since `beginTurn`. */
  hasGrown = false
  /** Since `beginTurn`. */
  readonly calls = new Map<string, Call>()
  readonly estimates = new Estimates()
  readonly #tokens = new Map<string, Tokens>()
  #last: Message | null = null
  #offset = 0

  constructor(path: string) {
    this.path = path
  }

  get endsWithReply(): boolean {
    return this.#last?.type === "gemini"
  }

  /** How many requests it has counted since `beginTurn`. */
  get requests(): number {
    return this.#tokens.size
  }

  beginTurn(): void {
    this.hasGrown = false
    this.calls.clear()
    this.#tokens.clear()
  }

  /** Takes back a prompt that has no reply, by the line that Gemini CLI itself writes for that. False if there is none. */
  async takeBackPrompt(): Promise<boolean> {
    if (this.#last === null || !isPrompt(this.#last)) return false
    await appendFile(this.path, `${JSON.stringify({ $rewindTo: this.#last.id })}\n`)
    return true
  }

  /** The part of a turn's total that no message has accounted for. */
  beyondMessages(total: Tokens): Tokens {
    const rest = (key: keyof Tokens) =>
      Math.max(
        0,
        [...this.#tokens.values()].reduce((left, tokens) => left - tokens[key], total[key]),
      )
    return { input: rest("input"), output: rest("output"), cached: rest("cached"), thoughts: rest("thoughts") }
  }

  /** What the new lines say that Gemini CLI does not. */
  async readOn(): Promise<ReadonlyArray<Update>> {
    const updates: Array<Update> = []
    if (!existsSync(this.path)) return updates
    for await (const bytes of linesFrom(this.path, this.#offset)) {
      this.#offset += bytes.length + 1
      const line = bytes.toString()
      if (line.startsWith('{"$patch"') && SHORTENED.test(line)) updates.push(SHORTENED_NOTICE)
      const message = line.startsWith('{"id"') ? Option.getOrNull(decodeMessage(line)) : null
      if (message !== null) updates.push(...this.#take(message))
    }
    return updates
  }

  *#take(message: Message): Iterable<Update> {
    const { id, type, content, model = null, tokens, toolCalls = [] } = message
    for (const call of toolCalls) this.calls.set(call.id, call)
    if (tokens !== undefined && !this.#tokens.has(id)) {
      this.#tokens.set(id, tokens)
      yield { sessionUpdate: "_usage", model, usage: usageOf(tokens), isLast: false }
    }
    const asides = this.estimates.take(message)
    if (asides !== null) yield { sessionUpdate: "_spent", model, usage: asides, isEstimate: true, isLast: false }
    if (takesSummary(message) && this.#last !== null) {
      const summary = [{ type: "text", text: wordsOf(this.#last) }]
      yield { sessionUpdate: "compaction_update", compactionId: id, status: "completed", summary }
    }
    // A call to a tool that it does not have, or has taken away in plan mode, gets an answer but no update.
    for (const { functionResponse: { id = "", response = {} } = {} } of Predicate.isString(content) ? [] : content) {
      const call = response.error?.endsWith("not found in registry.") ? this.calls.get(id) : undefined
      if (call === undefined) continue
      this.calls.delete(id)
      const fields = { toolCallId: id, name: call.name, rawInput: call.args, rawOutput: response.error }
      yield { sessionUpdate: "tool_call", status: "failed", ...fields }
    }
    if (type === "gemini") this.tip = id
    this.hasGrown ||= !wordsOf(message).startsWith("<session_context>")
    this.#last = message
  }
}
