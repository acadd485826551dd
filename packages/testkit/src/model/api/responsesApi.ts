import * as Schema from "effect/Schema"
import type { Answer, Dialect, Fault, ServerSentEvent, WireRequest } from "../dialect.ts"
import { argumentText, event, halves } from "../events.ts"
import { chatDialect, openaiRules } from "./chat.ts"
import { openaiSchemaFault } from "./chatRequest.ts"
import { pairingFault } from "./pairing.ts"
import { digest } from "./signatures.ts"
import { conversationOf, type Spoken, spell } from "./speech.ts"
import { countTokens } from "./tokens.ts"

const Text = Schema.optional(Schema.String)
const Parts = Schema.optional(Schema.Array(Schema.Struct({ type: Schema.String, text: Text })))

const Item = Schema.Struct({
  type: Schema.Literal("message", "reasoning", "function_call", "function_call_output"),
  id: Text,
  role: Schema.optional(Schema.Literal("user", "assistant")),
  content: Parts,
  summary: Parts,
  encrypted_content: Text,
  call_id: Text,
  name: Text,
  arguments: Text,
  output: Text,
})
type Item = typeof Item.Type

const readRequest = Schema.decodeUnknownSync(
  Schema.Struct({
    model: Schema.String,
    instructions: Text,
    input: Schema.Array(Item),
    tools: Schema.optional(Schema.Array(Schema.Struct({ name: Schema.String, parameters: Schema.Unknown }))),
    store: Schema.optional(Schema.Boolean),
    include: Schema.optional(Schema.Array(Schema.String)),
    reasoning: Schema.optional(Schema.Struct({ summary: Text })),
  }),
)
type Request = ReturnType<typeof readRequest>

/** OpenAI gives an organisation with this key no summaries of reasoning. */
export const UNVERIFIED_KEY = "made-up-unverified-key"

/** Only the account that got it can decrypt it. */
const encrypted = (id: string | undefined, { headers }: WireRequest): string => digest(id, headers.authorization)

const textsOf = ({ content = [], output }: Item): ReadonlyArray<string> =>
  output === undefined ? content.flatMap(({ text }) => text ?? []) : [output]

const imageCount = ({ input }: Request): number =>
  input.flatMap(({ content = [] }) => content).filter(({ type }) => type === "input_image").length

const invalid = (reason: Fault["reason"], message: string, code?: string): Fault => ({ reason, message, code })

const settingsFault = ({ model, store, include, reasoning }: Request, wire: WireRequest): Fault | undefined => {
  // The real API would keep the conversation, which no test may let pass.
  if (store !== false) return invalid("unsupported_field", "This organisation keeps no data: set 'store' to false.")
  if (model.startsWith("gpt-4") && (include ?? reasoning) !== undefined) {
    return invalid("unsupported_field", "Encrypted content is not supported with this model.")
  }
  return reasoning?.summary !== undefined && wire.headers.authorization?.endsWith(UNVERIFIED_KEY)
    ? invalid("unsupported_field", "Your organization must be verified to generate reasoning summaries.")
    : undefined
}

/** The id of an item that followed reasoning says so, as the real API knows from its own ids. */
const AFTER_REASONING = "_after_reasoning"

const itemFault = (item: Item, at: number, { input }: Request, wire: WireRequest): Fault | undefined => {
  const { type, id, role, content = [] } = item
  const allowed = role === "assistant" ? ["output_text"] : ["input_text", "input_image"]
  const foreign = type === "message" ? content.find((part) => !allowed.includes(part.type)) : undefined
  if (foreign !== undefined) return invalid("signed_block", `Invalid value: '${foreign.type}'.`, "invalid_value")
  if ((item.call_id?.length ?? 0) > 64) return invalid("invalid_id", `Invalid 'input[${at}].call_id': string too long.`)
  if (id?.endsWith(AFTER_REASONING) && input[at - 1]?.type !== "reasoning") {
    return invalid("thinking_gap", `Item '${id}' of type '${type}' was provided without its required 'reasoning' item.`)
  }
  if (type !== "reasoning") return undefined
  if (item.summary === undefined)
    return invalid("altered_thinking", `Missing required parameter: 'input[${at}].summary'.`)
  if (item.encrypted_content === undefined) {
    return invalid(
      "altered_thinking",
      `Item with id '${id}' not found. Items are not persisted when \`store\` is false.`,
    )
  }
  if (item.encrypted_content !== encrypted(id, wire)) {
    return invalid("altered_thinking", "The encrypted content could not be verified.", "invalid_encrypted_content")
  }
  return input[at + 1]?.id?.endsWith(AFTER_REASONING)
    ? undefined
    : invalid(
        "misplaced_thinking",
        `Item '${id}' of type 'reasoning' was provided without its required following item.`,
      )
}

const pairing = ({ input }: Request): Fault | undefined => {
  const idsOf = (wanted: Item["type"]) => input.flatMap(({ type, call_id = "" }) => (type === wanted ? [call_id] : []))
  return pairingFault([{ calls: idsOf("function_call"), results: idsOf("function_call_output") }], {
    unpaired_call: (id) => `No tool output found for function call ${id}.`,
    unpaired_result: (id) => `No tool call found for function call output with call_id ${id}.`,
    results_out_of_order: (id) => `The output of function call ${id} is out of order.`,
    duplicate_id: (id) => `Duplicate item found with call_id ${id}.`,
  })
}

const faultIn = (wire: WireRequest): Fault | undefined => {
  const request = readRequest(wire.body)
  return (
    settingsFault(request, wire) ??
    openaiSchemaFault(request.tools ?? []) ??
    request.input.map((item, at) => itemFault(item, at, request, wire)).find((fault) => fault !== undefined) ??
    pairing(request)
  )
}

interface Output {
  readonly item: { readonly type: string; readonly id: string }
  /** What the item has once it is done, and the deltas that lead there. */
  readonly whole: object
  readonly deltas: readonly [type: string, text: string]
}

const outputOf = (block: Spoken, id: string, wire: WireRequest): Output => {
  if (block.type === "tool_call") {
    const item = { type: "function_call", id: `fc_${id}`, call_id: block.id ?? `call_${id}`, name: block.name }
    const text = argumentText(block.input)
    return { item, whole: { arguments: text }, deltas: ["function_call_arguments", text] }
  }
  if (block.type === "text") {
    const item = { type: "message", id: `msg_${id}`, role: "assistant", phase: "final_answer" }
    const content = [{ type: "output_text", text: block.text, annotations: [] }]
    return { item, whole: { content }, deltas: ["output_text", block.text] }
  }
  const { include = [], reasoning } = readRequest(wire.body)
  const text = block.type === "reasoning" && reasoning?.summary !== undefined ? block.text : ""
  const whole = {
    summary: text === "" ? [] : [{ type: "summary_text", text }],
    encrypted_content: include.includes("reasoning.encrypted_content") ? encrypted(`rs_${id}`, wire) : null,
  }
  return { item: { type: "reasoning", id: `rs_${id}` }, whole, deltas: ["reasoning_summary_text", text] }
}

const INCOMPLETE: Partial<Record<NonNullable<Answer["stop"]>, string>> = {
  max_tokens: "max_output_tokens",
  refusal: "content_filter",
  unknown: "something_new",
}

const stream: Dialect["stream"] = (answer, wire) => {
  const spoken = answer.blocks.map(spell)
  const outputs = spoken.map((block, at) =>
    outputOf(block, `${wire.serial}_${at}${spoken[at - 1]?.type.endsWith("reasoning") ? AFTER_REASONING : ""}`, wire),
  )
  const events = outputs.flatMap(
    ({ item, whole, deltas: [type, text] }, output_index): Array<ServerSentEvent> => [
      event("response.output_item.added", { output_index, item }),
      ...halves(text).map((delta) => event(`response.${type}.delta`, { output_index, item_id: item.id, delta })),
      event("response.output_item.done", { output_index, item: { ...item, ...whole } }),
    ],
  )
  const { input, output, cacheRead = 0, cacheWrite = 0 } = answer.usage
  const reason = INCOMPLETE[answer.stop ?? "end"]
  const status = reason === undefined ? "completed" : "incomplete"
  const response = {
    model: answer.model ?? readRequest(wire.body).model,
    status,
    incomplete_details: reason === undefined ? null : { reason },
    output: outputs.map(({ item, whole }) => ({ ...item, ...whole })),
    usage: {
      input_tokens: input + cacheRead + cacheWrite,
      input_tokens_details: { cached_tokens: cacheRead, cache_write_tokens: cacheWrite },
      output_tokens: output,
    },
  }
  return {
    opening: [event("response.created", { response: { status: "in_progress" } }), ...events.slice(0, -1)],
    closing: [...events.slice(-1), event(`response.${status}`, { response })],
  }
}

/** OpenAI's Responses API as the built-in agent uses it. Its path is apart from the one on which Codex is served. */
export const responsesApiDialect: Dialect = {
  transport: "responses",
  path: "/openai/v1/responses",
  parse: (body) => {
    const request = readRequest(body)
    const messages = request.input.flatMap((item) =>
      textsOf(item).map((text) => ({ role: item.role ?? "tool", text }) as const),
    )
    return {
      ...conversationOf(messages, request.tools !== undefined),
      model: request.model,
      system: request.instructions ?? "",
      imageCount: imageCount(request),
    }
  },
  stream,
  refuse: chatDialect.refuse,
  refuseInStream: (refusal) =>
    event("response.failed", { response: Object.assign({ status: "failed" }, chatDialect.refuse(refusal).body) }),
  rules: {
    ...openaiRules,
    faultIn,
    promptTokens: ({ body }) => {
      const request = readRequest(body)
      const tools = (request.tools ?? []).map((tool) => JSON.stringify(tool))
      const items = request.input.flatMap((item) => [...textsOf(item), item.name ?? "", item.arguments ?? ""])
      return countTokens([request.instructions ?? "", ...tools, ...items], imageCount(request))
    },
  },
}
