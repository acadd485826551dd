import type { Answer, Dialect, Fault, Rules, Usage } from "../dialect.ts"
import { argumentText, halves } from "../events.ts"
import { responsesDialect } from "../responses.ts"
import { type ChatRequest, chatCall, chatFault, chatTokens, readChat } from "./chatRequest.ts"
import { type Spoken, spell } from "./speech.ts"

/** How a server that imitates the API departs from it. */
export interface ChatVariant {
  readonly chunkFields?: object
  readonly reasoningDeltas?: (text: string) => ReadonlyArray<object>
  readonly textDelta?: (text: string) => object
  readonly callId?: (serial: number, index: number) => string
  readonly callFields?: (id: string, index: number) => object
  /** What it takes in a message's content besides text and images. */
  readonly partTypes?: ReadonlyArray<string>
  readonly faultIn?: (request: ChatRequest) => Fault | undefined
}

const deltasOf = (variant: ChatVariant, block: Spoken, index: number, serial: number): ReadonlyArray<object> => {
  if (block.type === "redacted_reasoning") return []
  if (block.type !== "tool_call") {
    const pieces = halves(block.text)
    return block.type === "text"
      ? pieces.map((content) => variant.textDelta?.(content) ?? { content })
      : (variant.reasoningDeltas?.(block.text) ?? pieces.map((text) => ({ reasoning_content: text })))
  }
  const id = block.id ?? variant.callId?.(serial, index) ?? `call_${serial}_${index}`
  return [
    { index, id, type: "function", function: { name: block.name, arguments: "" }, ...variant.callFields?.(id, index) },
    ...halves(argumentText(block.input)).map((text) => ({ index, function: { arguments: text } })),
  ].map((call) => ({ tool_calls: [call] }))
}

const countsOf = ({ input, output, cacheRead = 0, cacheWrite = 0 }: Usage) => ({
  prompt_tokens: input + cacheRead + cacheWrite,
  prompt_tokens_details: { cached_tokens: cacheRead, cache_write_tokens: cacheWrite },
  completion_tokens: output,
  total_tokens: input + cacheRead + cacheWrite + output,
})

const FINISH_REASONS: Record<NonNullable<Answer["stop"]>, string> = {
  end: "stop",
  tool_use: "tool_calls",
  max_tokens: "length",
  refusal: "content_filter",
  context_full: "model_length",
  paused: "pause_turn",
  unknown: "something_new",
}

const streamOf =
  (variant: ChatVariant): Dialect["stream"] =>
  (answer, { body, serial }) => {
    const request = readChat(body)
    const spoken = answer.blocks.map(spell)
    const calls: ReadonlyArray<Spoken> = spoken.filter(({ type }) => type === "tool_call")
    const model = answer.model ?? request.model
    const chunk = (fields: object) => ({
      data: { id: `chatcmpl-${serial}`, object: "chat.completion.chunk", model, ...variant.chunkFields, ...fields },
    })
    const choice = (delta: object, finish_reason: string | null) =>
      chunk({ choices: [{ index: 0, delta, finish_reason }] })
    const deltas = spoken.flatMap((block, at) =>
      deltasOf(variant, block, spoken.slice(0, at).filter((earlier) => calls.includes(earlier)).length, serial),
    )
    return {
      opening: [{ role: "assistant", content: "" }, ...deltas].map((delta) => choice(delta, null)),
      closing: [
        choice({}, FINISH_REASONS[answer.stop ?? (calls.length > 0 ? "tool_use" : "end")]),
        ...(request.stream_options?.include_usage ? [chunk({ choices: [], usage: countsOf(answer.usage) })] : []),
        { data: "[DONE]" },
      ],
    }
  }

export const openaiRules: Pick<Rules, "overflow" | "reject"> = {
  overflow: (size, window) => ({
    reason: "too_long",
    message: `This model's maximum context length is ${window} tokens. However, your messages resulted in ${size} tokens.`,
    code: "context_length_exceeded",
  }),
  reject: ({ message, code = null, status = 400 }) => ({
    status,
    body: { error: { type: "invalid_request_error", message, param: null, code } },
  }),
}

export const chatDialectOf = (path: string, variant: ChatVariant): Dialect => ({
  transport: "openai",
  path,
  parse: (body) => chatCall(readChat(body)),
  stream: streamOf(variant),
  refuse: responsesDialect.refuse,
  refuseInStream: (refusal) => ({ data: responsesDialect.refuse(refusal).body }),
  rules: {
    ...openaiRules,
    faultIn: ({ body }) => {
      const request = readChat(body)
      return variant.faultIn?.(request) ?? chatFault(request, variant.partTypes)
    },
    promptTokens: ({ body }) => chatTokens(readChat(body)),
  },
})

/** OpenAI's Chat Completions API. */
export const chatDialect = chatDialectOf("/v1/chat/completions", {})
