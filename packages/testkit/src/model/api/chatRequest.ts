import * as Option from "effect/Option"
import { isRecord } from "effect/Predicate"
import * as Schema from "effect/Schema"
import type { Fault, ModelCall } from "../dialect.ts"
import { pairingFault } from "./pairing.ts"
import { conversationOf } from "./speech.ts"
import { countTokens } from "./tokens.ts"

const OtherFields = Schema.Record({ key: Schema.String, value: Schema.Unknown })
const Part = Schema.Struct({ type: Schema.String, text: Schema.optional(Schema.String) }, OtherFields)
const Call = Schema.Struct(
  {
    id: Schema.String,
    function: Schema.Struct({ name: Schema.String, arguments: Schema.String }),
  },
  OtherFields,
)
const Tool = Schema.Struct({ function: Schema.Struct({ name: Schema.String }, OtherFields) }, OtherFields)
const Message = Schema.Struct(
  {
    role: Schema.Literal("system", "developer", "user", "assistant", "tool"),
    content: Schema.optional(Schema.NullOr(Schema.Union(Schema.String, Schema.Array(Part)))),
    tool_calls: Schema.optional(Schema.Array(Call)),
    tool_call_id: Schema.optional(Schema.String),
  },
  OtherFields,
)
type Message = typeof Message.Type

export type { Message as ChatMessage }

export const readChat = Schema.decodeUnknownSync(
  Schema.Struct({
    model: Schema.String,
    messages: Schema.Array(Message),
    tools: Schema.optional(Schema.Array(Tool)),
    max_tokens: Schema.optional(Schema.Number),
    reasoning_effort: Schema.optional(Schema.String),
    stream_options: Schema.optional(Schema.Struct({ include_usage: Schema.Boolean })),
    compaction: Schema.optional(Schema.Unknown),
    thinking: Schema.optional(Schema.Unknown),
  }),
)
export type ChatRequest = ReturnType<typeof readChat>

export const partsOf = ({ content }: Message): ReadonlyArray<typeof Part.Type> =>
  typeof content === "string" ? [{ type: "text", text: content }] : (content ?? [])
const textsOf = (message: Message): ReadonlyArray<string> => partsOf(message).flatMap(({ text }) => text ?? [])
const callsOf = ({ tool_calls = [] }: Message) => tool_calls
const isSystem = ({ role }: Message): boolean => role === "system" || role === "developer"

const imageCount = ({ messages }: ChatRequest): number =>
  messages.flatMap(partsOf).filter(({ type }) => type === "image_url").length

export const chatCall = (request: ChatRequest): ModelCall => {
  const messages = request.messages.flatMap((message) => {
    const { role } = message
    return role === "system" || role === "developer" ? [] : textsOf(message).map((text) => ({ role, text }))
  })
  return {
    ...conversationOf(messages, request.tools !== undefined),
    model: request.model,
    system: request.messages.filter(isSystem).flatMap(textsOf).join("\n"),
    imageCount: imageCount(request),
  }
}

export const chatTokens = (request: ChatRequest): number => {
  const tools = (request.tools ?? []).map((tool) => JSON.stringify(tool))
  const calls = request.messages.flatMap(callsOf).map((call) => call.function.name + call.function.arguments)
  return countTokens([...tools, ...calls, ...request.messages.flatMap(textsOf)], imageCount(request))
}

const pairing = (messages: ReadonlyArray<Message>): Fault | undefined => {
  const rounds: Array<{ calls: ReadonlyArray<string>; results: Array<string> }> = [{ calls: [], results: [] }]
  for (const message of messages) {
    if (message.role === "tool") rounds.at(-1)?.results.push(message.tool_call_id ?? "")
    else rounds.push({ calls: callsOf(message).map(({ id }) => id), results: [] })
  }
  return pairingFault(rounds, {
    unpaired_call: (id) =>
      `An assistant message with 'tool_calls' must be followed by tool messages responding to each 'tool_call_id'. The following tool_call_ids did not have response messages: ${id}`,
    unpaired_result: (id) => `Messages with role 'tool' must be a response to a message with 'tool_calls': ${id}`,
    results_out_of_order: (id) => `Messages with role 'tool' must be in the order of their 'tool_calls': ${id}`,
    duplicate_id: (id) => `Duplicate value for 'tool_call_id' of '${id}'.`,
  })
}

const parseJson = Schema.decodeOption(Schema.parseJson())

export const hasAlternatives = (schema: unknown): boolean =>
  isRecord(schema) && ["anyOf", "oneOf", "allOf"].some((keyword) => keyword in schema)

export const openaiSchemaFault = (
  functions: ReadonlyArray<{ readonly name: string; readonly parameters?: unknown }>,
): Fault | undefined => {
  const name = functions.find(({ parameters }) => hasAlternatives(parameters))?.name
  const message = `Invalid schema for function '${name}': schema must have type 'object' and not have 'oneOf'/'anyOf'/'allOf'/'enum'/'not' at the top level.`
  return name === undefined ? undefined : { reason: "tool_schema", message, code: "invalid_function_parameters" }
}

/** OpenAI's checks, and those of the stricter servers that imitate it. */
export const chatFault = (request: ChatRequest, partTypes: ReadonlyArray<string> = []): Fault | undefined => {
  const { model, messages, tools, compaction, thinking } = request
  if (/^gpt-(5\.6|6)/.test(model) && tools !== undefined && request.reasoning_effort !== "none") {
    const message = `Function tools with reasoning_effort are not supported for ${model} in /v1/chat/completions. To use function tools, use /v1/responses or set reasoning_effort to 'none'.`
    return { reason: "unsupported_field", message }
  }
  if (compaction !== undefined || thinking !== undefined || tools?.length === 0) {
    const field = tools?.length === 0 ? "tools" : thinking === undefined ? "compaction" : "thinking"
    return { reason: "unsupported_field", message: `Invalid parameter: '${field}'.`, code: "unknown_parameter" }
  }
  const foreign = messages.flatMap(partsOf).find(({ type }) => !["text", "image_url", ...partTypes].includes(type))
  if (foreign !== undefined) {
    const message = `Invalid value: '${foreign.type}'. Supported values are: 'text' and 'image_url'.`
    return { reason: "signed_block", message, code: "invalid_value" }
  }
  const isEmpty = (message: Message): boolean =>
    textsOf(message).includes("") || partsOf(message).length + callsOf(message).length === 0
  if (messages.some((message) => message.role !== "tool" && isEmpty(message))) {
    return { reason: "empty_text", message: "Invalid value for 'content': expected a non-empty string." }
  }
  const calls = messages.flatMap(callsOf)
  if (calls.some(({ id }) => id === "" || id.length > 40)) {
    return { reason: "invalid_id", message: "Invalid 'tool_calls[].id': expected a string of 1 to 40 characters." }
  }
  if (calls.some((call) => !Option.exists(parseJson(call.function.arguments), isRecord))) {
    return { reason: "invalid_arguments", message: "invalid tool call arguments" }
  }
  return openaiSchemaFault((tools ?? []).map((tool) => tool.function)) ?? pairing(messages)
}
