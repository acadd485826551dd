import { estimateTokens } from "@heddle/core"
import * as Effect from "effect/Effect"
import * as Schema from "effect/Schema"
import { tokensOfPrefix } from "../../context/build.ts"
import { sum } from "../../context/tokens.ts"
import { boundedFetch } from "../boundedFetch.ts"
import type { ConnectionOptions } from "../credentials.ts"
import { maybe } from "../frames.ts"
import { type Message, ModelError, type ModelRequest, type ModelResponse } from "../port.ts"

/*
 * Ollama cuts a prompt to its own window, which is often 4,096 tokens, and answers as if it had read all of it.
 * Its imitation of OpenAI's API can neither set that window nor report it, but its own API reports it.
 */

const OLLAMA_PORT = "11434"
export const OLLAMA_FINGERPRINT = "fp_ollama"

export const hasOllamaPort = (baseUrl: string): boolean =>
  URL.canParse(baseUrl) && new URL(baseUrl).port === OLLAMA_PORT

const decodeLoaded = Schema.decodeUnknown(
  Schema.Struct({
    models: Schema.Array(Schema.Struct({ name: Schema.String, context_length: maybe(Schema.Number) })),
  }),
)

const ASKING_MS = 5000

/** The window that Ollama has given a loaded model. Null if it does not say, as old versions and proxies do not. */
export const ollamaWindow = (
  { baseUrl, fetch, apiKey }: ConnectionOptions & { readonly baseUrl: string; readonly apiKey: string | null },
  model: string,
): Effect.Effect<number | null> =>
  Effect.tryPromise(async (interrupted): Promise<unknown> => {
    const headers = new Headers(apiKey === null ? {} : { authorization: `Bearer ${apiKey}` })
    const signal = AbortSignal.any([interrupted, AbortSignal.timeout(ASKING_MS)])
    return (await boundedFetch(fetch)(baseUrl.replace(/(\/v1)?\/*$/, "/api/ps"), { headers, signal })).json()
  }).pipe(
    Effect.flatMap(decodeLoaded),
    Effect.map(({ models }) => models.find(({ name }) => [model, `${model}:latest`].includes(name))?.context_length),
    Effect.match({ onSuccess: (window) => window || null, onFailure: () => null }),
  )

const textsOf = (message: Message): ReadonlyArray<string> => {
  if (message.role === "compaction") return []
  if (message.role === "tool") return message.results.map(({ output }) => output)
  return message.parts.flatMap((part) => {
    if (part.type === "tool_call") return [JSON.stringify(part.input)]
    return part.type === "text" ? [part.text] : []
  })
}

/** A message is in every later request too, so it is measured once. */
const lengths = new WeakMap<Message, number>()

const lengthOf = (message: Message): number => {
  const known = lengths.get(message)
  if (known !== undefined) return known
  const length = sum(textsOf(message).map((text) => text.length))
  lengths.set(message, length)
  return length
}

/** Text has about four characters a token. No tokenizer gets this many from it, once its padding is set aside. */
const MOST_CHARACTERS_PER_TOKEN = 6
const PADDING = /([\s\p{P}\p{S}])\1+/gu

/** Ollama keeps at least half of a window of 2,048 tokens. A lower count is some other way of counting. */
const LEAST_KEPT = 1000

/** Whether a server that counted this many tokens cannot have read the whole request. */
const isTooFew = (counted: number, { system, messages }: ModelRequest): boolean => {
  if (counted < LEAST_KEPT) return false
  const most = counted * MOST_CHARACTERS_PER_TOKEN
  // The first test is cheap, and nearly always settles it.
  if (system.length + sum(messages.map(lengthOf)) <= most) return false
  return sum([system, ...messages.flatMap(textsOf)].map((text) => text.replace(PADDING, "$1").length)) > most
}

/**
 * Judges a reply by how much of its prompt the server counted. With the server's `window`, a reply to a prompt that
 * was cut is an overflow. Without it there is no size to compact to, so the reply is only marked.
 */
export const checkTruncation = (
  request: ModelRequest,
  response: ModelResponse,
  counted: number,
  window: number | null,
): Effect.Effect<ModelResponse, ModelError> => {
  const isCut = isTooFew(counted, request)
  if (window === null)
    return Effect.succeed(isCut ? { ...response, contextTokens: null, truncatedTo: counted } : response)

  // Reasoning is not counted, since most models are not shown that of earlier turns.
  const byLength = tokensOfPrefix(request) + sum(request.messages.flatMap(textsOf).map(estimateTokens))
  const estimate = Math.max(byLength, counted, request.expectedTokens ?? 0)
  if (!isCut && estimate < window) return Effect.succeed({ ...response, window })
  const message = `Ollama gives ${request.model} a window of ${window} tokens, and cuts what is beyond it from a request. This one has about ${estimate}. For a larger window, start Ollama with OLLAMA_CONTEXT_LENGTH.`
  return new ModelError({ kind: "too_large", message, retryable: false, retryAfterMs: null, window, truncated: true })
}
