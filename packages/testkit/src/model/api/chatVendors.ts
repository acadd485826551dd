import { isDeepStrictEqual } from "node:util"
import { isRecord } from "effect/Predicate"
import type { Dialect, Fault } from "../dialect.ts"
import { halves } from "../events.ts"
import { type ChatVariant, chatDialectOf, openaiRules } from "./chat.ts"
import { type ChatMessage, type ChatRequest, chatTokens, partsOf, readChat } from "./chatRequest.ts"

/* Servers that imitate OpenAI's Chat API, each with the rules that are its own. */

const STANDARD = ["role", "content", "tool_calls", "tool_call_id", "id", "type", "function"]

/** A field that some other server returned has no business here. */
const foreignField = ({ messages }: ChatRequest, ...own: ReadonlyArray<string>): Fault | undefined => {
  const keys = messages.flatMap((message) => [message, ...(message.tool_calls ?? [])]).flatMap(Object.keys)
  const key = keys.find((name) => !STANDARD.includes(name) && !own.includes(name))
  return key === undefined ? undefined : { reason: "unsupported_field", message: `property '${key}' is unsupported` }
}

const faultIf = (isBroken: boolean, reason: Fault["reason"], message: string): Fault | undefined =>
  isBroken ? { reason, message } : undefined

const hasCalls = ({ tool_calls }: ChatMessage): boolean => tool_calls !== undefined

/** It reads no images. */
const deepseek: ChatVariant = {
  faultIn: (request) =>
    foreignField(request, "reasoning_content") ??
    faultIf(
      request.messages.flatMap(partsOf).some(({ type }) => type === "image_url"),
      "image",
      "Failed to deserialize the JSON body into the target type: unknown variant `image_url`, expected `text`",
    ) ??
    faultIf(
      request.messages.some((message) => hasCalls(message) && !message.reasoning_content),
      "thinking_gap",
      "The `reasoning_content` in the thinking mode must be passed back to the API.",
    ),
}

const signed = (thought_signature: string) => ({ google: { thought_signature } })

/** It signs the first call of a reply, and checks the calls since the user's last message. */
const gemini: ChatVariant = {
  reasoningDeltas: () => [],
  callFields: (id, index) => (index === 0 ? { extra_content: signed(`signature of ${id}`) } : {}),
  faultIn: (request) => {
    const { messages } = request
    const turn = messages.slice(messages.findLastIndex(({ role }) => role === "user"))
    const firsts = turn.flatMap(({ tool_calls = [] }) => tool_calls.slice(0, 1))
    const isValid = ({ id, extra_content }: (typeof firsts)[number]): boolean =>
      [`signature of ${id}`, "skip_thought_signature_validator"].some((valid) =>
        isDeepStrictEqual(extra_content, signed(valid)),
      )
    return (
      foreignField(request, "extra_content") ??
      faultIf(
        firsts.some(({ extra_content }) => extra_content === undefined),
        "thinking_gap",
        "Function call is missing a thought_signature in functionCall parts.",
      ) ??
      faultIf(!firsts.every(isValid), "altered_thinking", "Corrupted thought signature.")
    )
  },
}

const mistral: ChatVariant = {
  reasoningDeltas: (text) =>
    halves(text).map((half) => ({ content: [{ type: "thinking", thinking: [{ type: "text", text: half }] }] })),
  textDelta: (text) => ({ content: [{ type: "text", text }] }),
  callId: (serial, index) => `m${serial}x${index}`.padEnd(9, "z"),
  partTypes: ["thinking"],
  faultIn: (request) => {
    const { messages } = request
    const id = messages.flatMap(({ tool_calls = [] }) => tool_calls).find(({ id }) => !/^[a-z\d]{9}$/i.test(id))?.id
    return (
      foreignField(request) ??
      faultIf(
        id !== undefined,
        "invalid_id",
        `Tool call id was ${id} but must be a-z, A-Z, 0-9, with a length of 9.`,
      ) ??
      faultIf(
        messages.some(({ role }, at) => role === "user" && messages[at - 1]?.role === "tool"),
        "role_order",
        "Unexpected role 'user' after role 'tool'",
      )
    )
  },
}

/** OpenRouter's moderation stops any request that holds this word. */
export const FLAGGED = "FLAGGED-WORD"

const DETAIL = { type: "reasoning.text", format: "anthropic-claude-v1", index: 0 }

/** It streams one block of reasoning in fragments, the last with the signature, and wants the block back whole. */
const openrouter: ChatVariant = {
  reasoningDeltas: (text) => [
    ...halves(text).map((half) => ({
      reasoning: half,
      reasoning_details: [{ ...DETAIL, text: half, signature: null }],
    })),
    { reasoning_details: [{ ...DETAIL, signature: `signature of ${text}` }] },
  ],
  faultIn: (request) => {
    if (JSON.stringify(request.messages).includes(FLAGGED)) {
      const message = `${request.model} requires moderation on OpenAI. Your input was flagged for "violence".`
      return { reason: "flagged", message, status: 403 }
    }
    const details = request.messages.flatMap(({ reasoning_details }) => reasoning_details ?? [])
    return (
      foreignField(request, "reasoning", "reasoning_details") ??
      faultIf(
        details.some((detail) => !isRecord(detail) || detail.signature !== `signature of ${detail.text}`),
        "altered_thinking",
        "Invalid `signature` in `thinking` block",
      )
    )
  },
}

export const MINUTE_ALLOWANCE = 12_000

/** A small account, in which the room for the reply counts too. It does not take back the reasoning that it gives. */
const metered: ChatVariant = {
  faultIn: (request) => {
    const requested = chatTokens(request) + (request.max_tokens ?? 0)
    if (requested <= MINUTE_ALLOWANCE) return foreignField(request)
    const message = `Request too large for ${request.model} on tokens per min (TPM): Limit ${MINUTE_ALLOWANCE}, Requested ${requested}. The input or output tokens must be reduced in order to run successfully.`
    return { reason: "too_long", message, code: "rate_limit_exceeded", status: 429 }
  },
}

const MOST_TOOLS = 128

/** A gateway that does not say why it refuses a large image, and takes no tool with a parameter named `$top`. */
const terse: ChatVariant = {
  faultIn: ({ messages, tools = [] }) => {
    const at = tools.findIndex((tool) => JSON.stringify(tool).includes('"$top":'))
    return (
      faultIf(/base64,[^"]{1000}/.test(JSON.stringify(messages)), "image", "Bad Request") ??
      faultIf(
        tools.length > MOST_TOOLS,
        "tool_schema",
        `Invalid 'tools': array too long. Expected an array with maximum length ${MOST_TOOLS}.`,
      ) ??
      faultIf(at >= 0, "tool_schema", `tools[${at}].function.parameters: a property's key does not match the pattern`)
    )
  },
}

/** A model whose template has a place neither for tools nor for a system prompt, on a server that takes no `stream_options`. */
const gemma: ChatVariant = {
  faultIn: ({ model, messages, tools, stream_options }) =>
    faultIf(stream_options !== undefined, "unsupported_field", "body.stream_options: Extra inputs are not permitted") ??
    faultIf(tools !== undefined, "tool_schema", `${model} does not support tools`) ??
    faultIf(messages[0]?.role === "system", "role_order", "System role not supported") ??
    faultIf(
      messages.some(({ role }, at) => role !== (at % 2 === 0 ? "user" : "assistant")),
      "role_order",
      "Conversation roles must alternate user/assistant/user/assistant/...",
    ),
}

export const OLLAMA_WINDOW = 8192

/** It answers a prompt of any length, and counts only what it kept. */
const ollamaAt = (name: string, reportsWindow: boolean): Dialect => {
  const chat = chatDialectOf(`/${name}/v1/chat/completions`, {
    chunkFields: { system_fingerprint: "fp_ollama" },
    reasoningDeltas: (text) => halves(text).map((reasoning) => ({ reasoning })),
  })
  const loaded = { models: [{ name: "qwen3:latest", ...(reportsWindow && { context_length: OLLAMA_WINDOW }) }] }
  return {
    ...chat,
    path: new RegExp(`^/${name}/(v1/chat/completions|api/ps)$`),
    answerAside: ({ path }) => (path.endsWith("/api/ps") ? loaded : undefined),
    stream: (answer, wire) => {
      const input = Math.min(chatTokens(readChat(wire.body)), OLLAMA_WINDOW)
      return chat.stream({ ...answer, usage: { input, output: answer.usage.output } }, wire)
    },
    rules: { ...openaiRules, faultIn: () => undefined, promptTokens: () => 0 },
  }
}

const VARIANTS = { deepseek, gemini, mistral, openrouter, metered, terse, gemma }

export type ChatVendor = keyof typeof VARIANTS | "ollama" | "oldOllama"

/** Each is served under `/NAME/v1`. */
export const chatVendorDialects: ReadonlyArray<Dialect> = [
  ...Object.entries(VARIANTS).map(([name, variant]) => chatDialectOf(`/${name}/v1/chat/completions`, variant)),
  ollamaAt("ollama", true),
  ollamaAt("oldOllama", false),
]
