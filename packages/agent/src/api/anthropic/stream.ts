import { decodeOrNone, type JsonObject } from "@heddle/contracts"
import * as Option from "effect/Option"
import * as Schema from "effect/Schema"
import { isBlank } from "../content.ts"
import type { Reader, Step } from "../exchange.ts"
import { maybe } from "../frames.ts"
import type { AssistantPart, ModelEvent, ModelRequest, ModelResponse, StopReason } from "../port.ts"
import { parseArguments } from "../toolCalls.ts"
import { billOf, Usage, updateUsage } from "./usage.ts"

const Text = maybe(Schema.String)

const Block = Schema.Struct({
  type: Schema.String,
  text: Text,
  thinking: Text,
  signature: Text,
  data: Text,
  id: Text,
  name: Text,
  input: Schema.optional(Schema.Unknown),
  content: Schema.optional(Schema.Unknown),
})
const Delta = Schema.Struct({ text: Text, thinking: Text, signature: Text, partial_json: Text })

const Frame = Schema.Union(
  Schema.Struct({
    type: Schema.Literal("message_start"),
    message: Schema.Struct({ model: Text, usage: maybe(Usage) }),
  }),
  Schema.Struct({ type: Schema.Literal("content_block_start"), index: Schema.Number, content_block: Block }),
  Schema.Struct({ type: Schema.Literal("content_block_delta"), index: Schema.Number, delta: Delta }),
  Schema.Struct({
    type: Schema.Literal("message_delta"),
    delta: Schema.Struct({ stop_reason: Text }),
    usage: maybe(Usage),
  }),
  Schema.Struct({ type: Schema.Literal("message_stop") }),
)
const FRAME_TYPES: ReadonlyArray<string> = Frame.members.flatMap(({ fields }) => fields.type.literals)

/** A guard and not a decoder, which would strip a compaction block of the fields that it does not know. */
const decodeFrame = decodeOrNone(Frame)
const isFrame = (frame: unknown): frame is typeof Frame.Type => Option.isSome(decodeFrame(frame))
const isTyped = Schema.is(Schema.Struct({ type: Schema.String }))

interface Draft {
  /** The block's index in the stream, where blocks that are not parts count too. */
  readonly at: number
  readonly part: AssistantPart
  /** A call's arguments so far. */
  readonly json: string
}

interface State {
  readonly model: string
  readonly drafts: ReadonlyArray<Draft>
  readonly compaction: ModelResponse["compaction"]
  readonly usage: Usage
  readonly stopReason: string | null
  readonly stopped: boolean
}

const partOf = (block: typeof Block.Type): AssistantPart | null => {
  switch (block.type) {
    case "text":
      return { type: "text", text: block.text ?? "" }
    case "thinking":
      return { type: "thinking", text: block.thinking ?? "", signature: block.signature || null }
    case "redacted_thinking":
      return { type: "redacted_thinking", data: block.data ?? "" }
    case "tool_use":
      return { type: "tool_call", id: block.id ?? "", name: block.name ?? "", input: JSON.stringify(block.input ?? {}) }
    default:
      return null
  }
}

const deltaOf = ({ type }: AssistantPart, index: number, text: string | null | undefined): Array<ModelEvent> =>
  text && (type === "text" || type === "thinking") ? [{ type: "delta", part: type, index, text }] : []

const compactionOf = (block: JsonObject): ModelResponse["compaction"] =>
  typeof block.content === "string" && !isBlank(block.content) ? { block, summary: block.content } : null

const startBlock = (state: State, at: number, block: typeof Block.Type): Step<State> => {
  if (block.type === "compaction") return [{ ...state, compaction: compactionOf(block) }, []]
  const part = partOf(block)
  if (part === null) return [state, []]
  const drafts = [...state.drafts, { at, part, json: "" }]
  return [{ ...state, drafts }, deltaOf(part, state.drafts.length, block.text ?? block.thinking)]
}

const extend = (part: AssistantPart, delta: typeof Delta.Type): AssistantPart => {
  if (part.type === "text") return { ...part, text: part.text + (delta.text ?? "") }
  if (part.type !== "thinking") return part
  return { ...part, text: part.text + (delta.thinking ?? ""), signature: delta.signature || part.signature }
}

const extendBlock = (state: State, at: number, delta: typeof Delta.Type): Step<State> => {
  const index = state.drafts.findLastIndex((draft) => draft.at === at)
  const draft = state.drafts[index]
  if (draft === undefined) return [state, []]
  const extended = { at, part: extend(draft.part, delta), json: draft.json + (delta.partial_json ?? "") }
  const drafts = state.drafts.with(index, extended)
  return [{ ...state, drafts }, deltaOf(draft.part, index, delta.text ?? delta.thinking)]
}

const billed = (state: State, usage: Usage | null | undefined): Step<State> => {
  const next = { ...state, usage: updateUsage(state.usage, usage) }
  return [next, [{ type: "charges", charges: billOf(next.model, next.usage).charges }]]
}

const step: Reader<State>["step"] = (state, frame) => {
  // The API may add kinds of event at any time.
  if (!isFrame(frame)) return isTyped(frame) && !FRAME_TYPES.includes(frame.type) ? [state, []] : null
  switch (frame.type) {
    case "message_start":
      return billed({ ...state, model: frame.message.model || state.model }, frame.message.usage)
    case "content_block_start":
      return startBlock(state, frame.index, frame.content_block)
    case "content_block_delta":
      return extendBlock(state, frame.index, frame.delta)
    case "message_delta":
      return billed({ ...state, stopReason: frame.delta.stop_reason ?? state.stopReason }, frame.usage)
    case "message_stop":
      return [{ ...state, stopped: true }, []]
  }
}

const STOPS = new Map<string | null, StopReason>([
  ["max_tokens", "max_tokens"],
  ["refusal", "refusal"],
  ["model_context_window_exceeded", "context_full"],
  ["compaction", "compaction"],
  ["pause_turn", "paused"],
])

/** Some gateways give no reason at all. */
const NORMAL_STOPS = [null, "end_turn", "stop_sequence", "tool_use"]

const finishPart = ({ part, json }: Draft, cutOff: boolean): AssistantPart => {
  if (part.type !== "tool_call") return part
  // Some gateways give the arguments whole at the block's start.
  const whole = json === "" && !cutOff && typeof part.input === "string" ? part.input : json
  return { ...part, input: parseArguments(whole, cutOff) }
}

const finish = (state: State, request: ModelRequest): ModelResponse | null => {
  if (!state.stopped) return null
  const { stopReason } = state
  const unusual = NORMAL_STOPS.includes(stopReason) ? undefined : (STOPS.get(stopReason) ?? "unknown")
  const parts = state.drafts.map((draft) => finishPart(draft, unusual !== undefined && draft === state.drafts.at(-1)))
  const { reply } = billOf(state.model, state.usage)
  return {
    model: reply?.model ?? state.model,
    parts,
    stop: unusual ?? (parts.some(({ type }) => type === "tool_call") ? "tool_use" : "end"),
    ...(unusual === "unknown" && { unknownStop: String(stopReason) }),
    contextTokens: (request.compaction === undefined && reply?.usage.total) || null,
    compaction: unusual === "compaction" ? state.compaction : null,
  }
}

export const messagesReader = (request: ModelRequest): Reader<State> => ({
  initial: { model: request.model, drafts: [], compaction: null, usage: {}, stopReason: null, stopped: false },
  step,
  finish: (state) => finish(state, request),
})
