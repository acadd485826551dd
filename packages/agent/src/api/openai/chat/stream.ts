import type { JsonObject } from "@heddle/contracts"
import { isNullable, isRecord } from "effect/Predicate"
import * as Schema from "effect/Schema"
import { isBlank } from "../../content.ts"
import type { Reader, Step } from "../../exchange.ts"
import { maybe } from "../../frames.ts"
import type { AssistantPart, Charge, ModelEvent, ModelResponse, StopReason } from "../../port.ts"
import { parseArguments } from "../../toolCalls.ts"
import { Count, chargeFor, InputDetails, OutputDetails, Text } from "../protocol.ts"
import { type ChatReplay, withOwnFields } from "./replay.ts"

const Usage = Schema.Struct({
  prompt_tokens: Count,
  completion_tokens: Count,
  prompt_tokens_details: InputDetails,
  completion_tokens_details: OutputDetails,
})
type Usage = typeof Usage.Type

const CallDelta = Schema.Struct({
  index: Count,
  id: Text,
  function: maybe(Schema.Struct({ name: Text, arguments: Schema.optional(Schema.Unknown) })),
})
type CallDelta = typeof CallDelta.Type

const Pieces = Schema.Union(Schema.String, Schema.Array(Schema.Struct({ text: Text })))

const Delta = Schema.Struct({
  /** Mistral streams a list, in which thinking is a piece with pieces of its own. */
  content: maybe(Schema.Union(Schema.String, Schema.Array(Schema.Struct({ text: Text, thinking: maybe(Pieces) })))),
  refusal: Text,
  reasoning_content: Text,
  reasoning: Text,
  tool_calls: maybe(Schema.Array(CallDelta)),
})
type Delta = typeof Delta.Type

const isChunk = Schema.is(
  Schema.Struct({
    model: Text,
    system_fingerprint: Text,
    choices: maybe(Schema.Array(Schema.Struct({ delta: maybe(Delta), finish_reason: Text }))),
    usage: maybe(Usage),
  }),
)

interface CallDraft {
  readonly type: "tool_call"
  readonly index: number | null
  readonly id: string
  readonly name: string
  readonly text: string
  /** The fields that the server added to the call. */
  readonly own: JsonObject | undefined
}
type Draft = CallDraft | { readonly type: "text" | "thinking"; readonly text: string }

interface State {
  readonly model: string
  readonly drafts: ReadonlyArray<Draft>
  readonly usage: Usage
  readonly refused: boolean
  readonly finishReason: string | null
  readonly thinkingField?: string
  /** The fields that the server added to the message. */
  readonly own?: JsonObject
  readonly fingerprint?: string
}

const chargeOf = ({ model, usage }: State): Charge =>
  chargeFor(model, {
    input: usage.prompt_tokens,
    output: usage.completion_tokens,
    ofInput: usage.prompt_tokens_details,
    ofOutput: usage.completion_tokens_details,
  })

/** A message has one text and one reasoning, however their deltas are interleaved. */
const say = ([state, events]: Step<State>, type: "text" | "thinking", text: string): Step<State> => {
  if (text === "") return [state, events]
  const found = state.drafts.findIndex((draft) => draft.type === type)
  const index = found < 0 ? state.drafts.length : found
  const drafts = state.drafts.toSpliced(index, 1, { type, text: (state.drafts[index]?.text ?? "") + text })
  return [{ ...state, drafts }, [...events, { type: "delta", part: type, index, text }]]
}

/**
 * OpenAI numbers its calls and names each once. Other servers leave out the number or the id, number
 * every call 0, or repeat the name, so a name after complete arguments also begins a new call.
 */
const continues = (draft: CallDraft, { id, function: call }: CallDelta): boolean => {
  if (!call?.name || draft.name === "") return true
  if (call.name !== draft.name || (id && draft.id && id !== draft.id)) return false
  return !call.arguments || typeof parseArguments(draft.text, true) === "string"
}

const extendCalls = (drafts: ReadonlyArray<Draft>, delta: CallDelta): ReadonlyArray<Draft> => {
  const { index = null, id, function: call } = delta
  const calls = drafts.filter((draft) => draft.type === "tool_call")
  const latest =
    index === null
      ? (calls.findLast((draft) => draft.id === id) ?? calls.at(-1))
      : calls.findLast((draft) => draft.index === index)
  const given = call?.arguments ?? ""
  const text = typeof given === "string" ? given : JSON.stringify(given)
  if (latest === undefined || !continues(latest, delta)) {
    const own = withOwnFields(undefined, delta)
    return [...drafts, { type: "tool_call", index, id: id ?? "", name: call?.name ?? "", text, own }]
  }
  const extended = {
    ...latest,
    id: latest.id || (id ?? ""),
    name: call?.name || latest.name,
    text: latest.text + text,
    own: withOwnFields(latest.own, delta),
  }
  return drafts.with(drafts.indexOf(latest), extended)
}

/** The text of a chunk that says nothing else, as nearly all do. `isChunk` would make a fifth of a delta's garbage. */
const onlyTextOf = (chunk: unknown, model: string): string | null => {
  if (!isRecord(chunk) || !isNullable(chunk.usage) || (chunk.model ?? model) !== model) return null
  const choice: unknown = Array.isArray(chunk.choices) && chunk.choices.length === 1 ? chunk.choices[0] : null
  if (!isRecord(choice) || !isNullable(choice.finish_reason) || !isRecord(choice.delta)) return null
  const { delta } = choice
  for (const key in delta) if (key !== "content" && key !== "role" && !isNullable(delta[key])) return null
  return typeof delta.content === "string" ? delta.content : null
}

const textIn = (content: typeof Pieces.Type | null | undefined): string =>
  typeof content === "string" ? content : (content ?? []).map(({ text }) => text ?? "").join("")

/** The thinking in a delta, and the field that it is in. */
const thinkingIn = (delta: Delta): readonly [field: string, text: string] => {
  if (delta.reasoning_content) return ["reasoning_content", delta.reasoning_content]
  if (delta.reasoning) return ["reasoning", delta.reasoning]
  const pieces = typeof delta.content === "string" ? [] : (delta.content ?? [])
  return ["content", pieces.map(({ thinking }) => textIn(thinking)).join("")]
}

const step: Reader<State>["step"] = (before, chunk) => {
  const text = onlyTextOf(chunk, before.model)
  if (text !== null) return say([before, []], "text", text)
  if (!isChunk(chunk)) return null
  const { finish_reason } = chunk.choices?.[0] ?? {}
  const delta = chunk.choices?.[0]?.delta ?? {}
  const [field, thinking] = thinkingIn(delta)
  const thought = say([before, []], "thinking", thinking)
  const [spoken, deltas] = say(thought, "text", textIn(delta.content) || delta.refusal || "")
  const state: State = {
    model: chunk.model || before.model,
    drafts: (delta.tool_calls ?? []).reduce(extendCalls, spoken.drafts),
    usage: chunk.usage ?? before.usage,
    refused: before.refused || Boolean(delta.refusal),
    finishReason: finish_reason || before.finishReason,
    thinkingField: thinking === "" ? before.thinkingField : field,
    own: withOwnFields(before.own, delta),
    fingerprint: chunk.system_fingerprint || before.fingerprint,
  }
  // A server that counts nothing has still served a request, and its model is to be recorded.
  const billed = chunk.usage || finish_reason
  const charges: ReadonlyArray<ModelEvent> = billed ? [{ type: "charges", charges: [chargeOf(state)] }] : []
  return [state, [...deltas, ...charges]]
}

/** Each server has its own words. Many say "stop" after a call. */
const STOPS: ReadonlyArray<readonly [RegExp, StopReason]> = [
  [/^(stop|tool_calls?|function_call|tool_use|end|end_turn|eos|eos_token|stop_sequence|complete)$/i, "end"],
  [/^(length|max_tokens)$/i, "max_tokens"],
  [/^(content_filter|refusal|sensitive|safety|recitation|prohibited_content)/i, "refusal"],
  [/^(model_length|model_context_window_exceeded)$/, "context_full"],
  [/^pause_turn$/, "paused"],
]

const stopOf = ({ refused, drafts }: State, reason: string): StopReason => {
  const stop = refused ? "refusal" : (STOPS.find(([words]) => words.test(reason))?.[1] ?? "unknown")
  return stop === "end" && drafts.some(({ type }) => type === "tool_call") ? "tool_use" : stop
}

/** How servers say, in a stream that is otherwise whole, that they gave up on the reply. */
const GAVE_UP = ["error", "abort", "network_error", "insufficient_system_resource"]

const finish = (state: State, nonce: string): ModelResponse | null => {
  const { finishReason: reason, drafts, fingerprint } = state
  if (reason === null || GAVE_UP.includes(reason)) return null
  const stop = stopOf(state, reason)

  const partOf = (draft: Draft, at: number): AssistantPart => {
    if (draft.type !== "tool_call") {
      return draft.type === "text"
        ? { type: "text", text: draft.text }
        : { type: "thinking", text: draft.text, signature: null }
    }
    const repeated = drafts.slice(0, at).some((other) => other.type === "tool_call" && other.id === draft.id)
    const id = draft.id === "" || repeated ? `call_${nonce}_${at}` : draft.id
    const input = parseArguments(draft.text, stop !== "tool_use" && at === drafts.length - 1)
    return { type: "tool_call", id, name: draft.name, input }
  }
  // Blank text is never sent back, so it cannot carry the message's fields.
  const carrier = drafts.findLast(({ type, text }) => type === "tool_call" || !isBlank(text))
  const parts = drafts.map((draft, at) => {
    const replay: ChatReplay = {
      ...(draft.type === "thinking" && { field: state.thinkingField }),
      ...(draft.type === "tool_call" && draft.own && { call: draft.own }),
      ...(draft === carrier && state.own && { message: state.own }),
    }
    return { ...partOf(draft, at), ...(Object.keys(replay).length > 0 && { replay }) }
  })
  return {
    model: state.model,
    parts,
    stop,
    ...(stop === "unknown" && { unknownStop: reason }),
    ...(fingerprint && { fingerprint }),
    contextTokens: state.usage.prompt_tokens ? chargeOf(state).usage.total : null,
    compaction: null,
  }
}

/** `nonce` goes into the ids of the calls that come without one of their own. */
export const chatReader = (model: string, nonce: string): Reader<State> => ({
  initial: { model, drafts: [], usage: {}, refused: false, finishReason: null },
  step,
  finish: (state) => finish(state, nonce),
})
