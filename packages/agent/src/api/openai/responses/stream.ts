import type { JsonObject } from "@heddle/contracts"
import * as Schema from "effect/Schema"
import type { Reader, Step } from "../../exchange.ts"
import { maybe } from "../../frames.ts"
import type { AssistantPart, Charge, ModelResponse } from "../../port.ts"
import { parseArguments } from "../../toolCalls.ts"
import { Count, chargeFor, InputDetails, OutputDetails, Text } from "../protocol.ts"

const Pieces = maybe(Schema.Array(Schema.Struct({ text: Text, refusal: Text })))

const Item = Schema.Struct({
  type: Schema.String,
  id: Text,
  content: Pieces,
  phase: Text,
  summary: Pieces,
  encrypted_content: Text,
  call_id: Text,
  name: Text,
  arguments: Text,
})
type Item = typeof Item.Type

const Outcome = Schema.Struct({
  model: Text,
  status: Text,
  output: maybe(Schema.Array(Item)),
  error: Schema.optional(Schema.Unknown),
  incomplete_details: maybe(Schema.Struct({ reason: Text })),
  usage: maybe(
    Schema.Struct({
      input_tokens: Count,
      output_tokens: Count,
      input_tokens_details: InputDetails,
      output_tokens_details: OutputDetails,
    }),
  ),
})
type Outcome = typeof Outcome.Type

const isEvent = Schema.is(Schema.Struct({ type: Schema.String }))
const isDelta = Schema.is(
  Schema.Struct({ delta: Schema.String, output_index: Count, item_id: Text, summary_index: Count }),
)
const isItemEvent = Schema.is(Schema.Struct({ item: Item, output_index: Count }))
const isEnd = Schema.is(Schema.Struct({ response: Outcome }))

/** One item of the output. `streamed` is what its deltas have said, which stands in for what `item` lacks. */
interface Draft {
  readonly at: number | null
  readonly item: Item
  readonly streamed: string
  readonly summaryIndex: number
}

interface State {
  readonly model: string
  readonly drafts: ReadonlyArray<Draft>
  readonly refused: boolean
  readonly end: (Outcome & { readonly status: string }) | null
}

/** The type of the item that each kind of delta adds to. */
const DELTAS = new Map([
  ["response.output_text.delta", "message"],
  ["response.refusal.delta", "message"],
  ["response.reasoning_summary_text.delta", "reasoning"],
  ["response.reasoning_text.delta", "reasoning"],
  ["response.function_call_arguments.delta", "function_call"],
])
const KEPT_TYPES = new Set(DELTAS.values())

const PARAGRAPH = "\n\n"

/** OpenAI gives an item's place and its id. Other servers leave out one of them, or change the id between events. */
const locate = ({ drafts }: State, item: Item, at: number | null): readonly [index: number, draft: Draft] => {
  const index = drafts.findLastIndex(
    (draft) =>
      draft.item.type === item.type &&
      (at !== null && draft.at !== null ? draft.at === at : !item.id || draft.item.id === item.id),
  )
  const found = drafts[index]
  return found === undefined ? [drafts.length, { at, item, streamed: "", summaryIndex: 0 }] : [index, found]
}

const withItem = (state: State, item: Item, at: number | null): State => {
  if (!KEPT_TYPES.has(item.type)) return state
  const [index, draft] = locate(state, item, at)
  const whole = { ...draft.item, ...item, encrypted_content: item.encrypted_content || draft.item.encrypted_content }
  return {
    ...state,
    drafts: state.drafts.toSpliced(index, 1, { ...draft, item: whole }),
    refused: state.refused || (item.content ?? []).some(({ refusal }) => refusal),
  }
}

const withDelta = (state: State, type: string, event: unknown): Step<State> | null => {
  if (!isDelta(event)) return null
  const [index, draft] = locate(state, { type, id: event.item_id }, event.output_index ?? null)
  const summaryIndex = event.summary_index ?? draft.summaryIndex
  const text = summaryIndex === draft.summaryIndex ? event.delta : PARAGRAPH + event.delta
  const drafts = state.drafts.toSpliced(index, 1, { ...draft, summaryIndex, streamed: draft.streamed + text })
  // The arguments of a call are not shown as they come, so its delta is empty and only a sign of life.
  const shown = type === "function_call" ? "" : text
  return [
    { ...state, drafts },
    [{ type: "delta", part: type === "reasoning" ? "thinking" : "text", index, text: shown }],
  ]
}

const chargeOf = (model: string, { usage }: Outcome): Charge =>
  chargeFor(model, {
    input: usage?.input_tokens,
    output: usage?.output_tokens,
    ofInput: usage?.input_tokens_details,
    ofOutput: usage?.output_tokens_details,
  })

/** The last event has every item again, and on some servers only that copy has the encrypted reasoning. */
const withEnd = (state: State, status: string, outcome: Outcome): Step<State> => {
  const model = outcome.model || state.model
  const whole = (outcome.output ?? []).reduce(withItem, state)
  const end = { ...outcome, status: outcome.status || status }
  return [{ ...whole, model, end }, [{ type: "charges", charges: [chargeOf(model, outcome)] }]]
}

const step: Reader<State>["step"] = (state, event) => {
  if (!isEvent(event)) return null
  const { type } = event
  const extended = DELTAS.get(type)
  if (extended !== undefined) {
    return withDelta(type === "response.refusal.delta" ? { ...state, refused: true } : state, extended, event)
  }
  switch (type) {
    case "response.output_item.added":
    case "response.output_item.done":
      return isItemEvent(event) ? [withItem(state, event.item, event.output_index ?? null), []] : null
    case "response.completed":
    case "response.incomplete":
    case "response.failed":
      return isEnd(event) ? withEnd(state, type.slice("response.".length), event.response) : null
    case "error":
      return [{ ...state, end: { status: "failed", error: event } }, []]
    default:
      // The API may add kinds of event at any time.
      return [state, []]
  }
}

const textsOf = (pieces: Item["content"]): ReadonlyArray<string> =>
  (pieces ?? []).flatMap(({ text, refusal }) => text || refusal || [])

/** The fields that have a value, or nothing if none has. */
const replayOf = (fields: JsonObject): { readonly replay?: JsonObject } => {
  const given = Object.entries(fields).filter(([, value]) => value)
  return given.length === 0 ? {} : { replay: Object.fromEntries(given) }
}

const partOf = ({ item, streamed }: Draft, cutOff: boolean): AssistantPart => {
  const { id, phase, summary, content, encrypted_content } = item
  if (item.type === "message") {
    return { type: "text", text: textsOf(content).join("") || streamed, ...replayOf({ id, phase }) }
  }
  if (item.type === "function_call") {
    const input = parseArguments(item.arguments || streamed, cutOff)
    return { type: "tool_call", id: item.call_id || (id ?? ""), name: item.name ?? "", input, ...replayOf({ id }) }
  }
  // An item that holds no reasoning of its own only points at the vendor's store, which has nothing.
  const isWhole = Boolean(encrypted_content) || textsOf(content).length > 0
  return {
    type: "thinking",
    text: [...textsOf(summary), ...textsOf(content)].join(PARAGRAPH) || streamed,
    signature: null,
    ...(isWhole && replayOf({ id, summary: summary ?? [], content: content?.length && content, encrypted_content })),
  }
}

const stopOf = ({ drafts, refused }: State, { status, incomplete_details }: NonNullable<State["end"]>): Ending => {
  const reason = incomplete_details?.reason || status
  if (refused || reason === "content_filter") return { stop: "refusal" }
  if (reason === "max_output_tokens") return { stop: "max_tokens" }
  if (reason !== "completed") return { stop: "unknown", unknownStop: reason }
  return { stop: drafts.some(({ item }) => item.type === "function_call") ? "tool_use" : "end" }
}
type Ending = Pick<ModelResponse, "stop" | "unknownStop">

const finish: Reader<State>["finish"] = (state) => {
  const { model, drafts, end } = state
  if (end === null) return null
  if (end.status === "failed") return { failure: end.error ?? "It gave no reason." }
  const ending = stopOf(state, end)
  const parts = drafts.map((draft) => partOf(draft, ending.stop !== "tool_use" && draft === drafts.at(-1)))
  const contextTokens = end.usage?.input_tokens ? chargeOf(model, end).usage.total : null
  return { model, parts, ...ending, contextTokens, compaction: null }
}

export const responsesReader = (model: string): Reader<State> => ({
  initial: { model, drafts: [], refused: false, end: null },
  step,
  finish,
})
