import { hasProperty, isString } from "effect/Predicate"

/* What servers say when they refuse a request, and the wordings by which each cause is known. */

export const field = (value: unknown, key: string): unknown => (hasProperty(value, key) ? value[key] : undefined)

export interface Complaint {
  readonly message: string
  /** Its `type`, `code`, `status` and `param`, which each vendor uses in its own way. */
  readonly labels: string
  /** A status in the body, which is all that an error in mid-stream has. */
  readonly status: number | undefined
}

/** Vendors put the same few fields at the top, under `error`, or in a list of one. */
export const complaintIn = (body: unknown): Complaint => {
  const inner = Array.isArray(body) ? body[0] : field(body, "error")
  if (inner !== undefined && inner !== null && !(isString(inner) && isString(field(body, "message")))) {
    return complaintIn(inner)
  }
  const labels = ["type", "code", "status", "param"].map((key) => field(body, key))
  const own = [body, field(body, "message"), field(body, "Message"), field(body, "detail")].find(isString)
  // OpenRouter says only that the vendor failed, and gives the vendor's words apart.
  const relayed = field(field(body, "metadata"), "raw")
  return {
    message: [own, relayed].filter(isString).join(": "),
    labels: labels.filter(isString).join(" "),
    status: labels.filter((label) => typeof label === "number").find((code) => code >= 400 && code < 600),
  }
}

const OVERFLOW = [
  /prompt is too long|exceed context limit|request_too_large/i, // Anthropic, Vertex
  /input is too long|too many total text bytes/i, // Bedrock
  /context.length.exceeded|exceeds the context window/i, // OpenAI
  /maximum context length|maximum model length|context length is only/i, // vLLM, OpenRouter, DeepSeek, Mistral
  /exceed_context_size|exceeds the available context size|context size has been exceeded/i, // llama.cpp
  /prompt too long|exceeds (the |maximum )?context length/i, // Ollama
  /greater than the context length|longer than the model's context length/i, // LM Studio, SGLang
  /input token count.*exceeds the maximum/i, // Gemini
  /maximum prompt length/i, // xAI
  /reduce the length of the messages/i, // Groq
  /exceeded model token limit/i, // Kimi
  /context window exceeds limit/i, // MiniMax
  /range of input length should be/i, // DashScope
  /prompt token count of \d+ exceeds|model_max_prompt_tokens_exceeded/i, // Copilot
  /context.?window.?exceeded/i, // LiteLLM
]

export const isOverflow = (words: string): boolean => OVERFLOW.some((shape) => shape.test(words))

export const OUT_OF_CREDIT = /insufficient_quota|billing_error|credit balance is too low/i

export const MODERATION =
  /moderation|was flagged|content.?(policy|filter|management)|usage (guidelines|polic)|content exists risk|data_inspection_failed/i

/** llama.cpp and Ollama say so with a 500, which would be taken for a passing fault. */
export const NO_IMAGE_INPUT = /image input is not supported|required for image input/i

/**
 * The tokens that the account may send in a minute, if this one request is larger than that.
 * OpenAI and Groq also say what was "Used" when waiting would help.
 */
export const allowanceIn = (words: string): number | undefined => {
  const [, limit, requested] = /tokens per min.*?Limit:? (\d+), Requested:? (\d+)/i.exec(words) ?? []
  return Number(requested) > Number(limit) ? Number(limit) : undefined
}
