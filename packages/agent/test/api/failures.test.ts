import { assert, expect, it } from "@effect/vitest"
import * as Effect from "effect/Effect"
import { classifyFailure } from "../../src/api/failure.ts"
import type { TransportName } from "../../src/api/port.ts"
import { apiAt, canned, eventStream, senderFor, TRANSPORTS } from "./rig.ts"

const failureOf = (transport: TransportName, status: number, body: unknown, headers: Record<string, string> = {}) => {
  const text = typeof body === "string" ? body : JSON.stringify(body)
  return Effect.flip(canned(transport, () => new Response(text, { status, headers })).send())
}
const claude = (type: string, message: string) => ({ type: "error", error: { type, message } })
const invalid = (message: string) => claude("invalid_request_error", message)

const said = (message: string) => ({ error: { message } })

const OVERFLOWS: ReadonlyArray<readonly [string, TransportName, number, unknown]> = [
  ["Anthropic", "direct", 400, invalid("prompt is too long: 9 tokens > 8 maximum")],
  ["an older Claude", "direct", 400, invalid("input length and `max_tokens` exceed context limit: 9 + 1 > 8")],
  ["Anthropic, in bytes", "direct", 413, claude("request_too_large", "Request exceeds the maximum size")],
  ["Vertex", "vertex", 413, invalid("Prompt is too long")],
  ["Bedrock", "bedrock", 400, { message: "Input is too long for requested model." }],
  ["Claude on Bedrock", "bedrock", 400, { message: "The model returned the following errors: prompt is too long" }],
  ["OpenAI", "openai", 400, { error: { code: "context_length_exceeded", message: "Reduce the length." } }],
  ["vLLM", "openai", 400, { object: "error", message: "This model's maximum context length is 8 tokens.", code: 400 }],
  ["vLLM's engine", "openai", 400, { error: { message: "The prompt is longer than the maximum model length of 8." } }],
  ["llama.cpp", "openai", 400, { error: { code: 400, type: "exceed_context_size_error", message: "too big" } }],
  ["an older llama.cpp", "openai", 500, { error: { message: "the request exceeds the available context size" } }],
  ["Ollama", "openai", 400, { error: { message: "the input length exceeds the context length" } }],
  ["Ollama's runner", "openai", 400, { error: "prompt too long; exceeded max context length by 1 tokens" }],
  ["Gemini", "openai", 400, [said("The input token count (9) exceeds the maximum number of tokens allowed (8).")]],
  ["xAI", "openai", 400, { code: "invalid-argument", error: "This model's maximum prompt length is 8 but…" }],
  ["Groq", "openai", 400, said("Please reduce the length of the messages or completion.")],
  ["Kimi", "openai", 400, said("Invalid request: Your request exceeded model token limit: 8")],
  ["MiniMax", "openai", 400, said("invalid params, context window exceeds limit (2013)")],
  [
    "DashScope",
    "openai",
    400,
    said("<400> InternalError.Algo.InvalidParameter: Range of input length should be [1, 8]"),
  ],
  ["Copilot", "openai", 400, said("prompt token count of 9 exceeds the limit of 8")],
  ["LiteLLM", "openai", 400, said("litellm.ContextWindowExceededError: too big")],
  [
    "OpenRouter",
    "openai",
    400,
    { error: { message: "Provider returned error", metadata: { raw: "prompt is too long" } } },
  ],
  ["a proxy", "openai", 413, "<html>Request Entity Too Large</html>"],
]

it.effect.each(OVERFLOWS.map(([who, ...reply]) => ({ who, reply })))("knows an overflow from $who", ({ reply }) =>
  Effect.map(failureOf(...reply), (error) => expect(error).toMatchObject({ kind: "too_large", retryable: false })),
)

it.effect.each([
  { status: 403, words: "m requires moderation on OpenAI. Your input was flagged", kind: "rejected" },
  { status: 403, words: "Content violates usage guidelines.", kind: "rejected" },
  { status: 403, words: "Project does not have access to model m", kind: "unauthorized" },
  { status: 429, words: "on tokens per min (TPM): Limit 30000, Requested 45000.", kind: "too_large" },
  { status: 413, words: "on tokens per minute (TPM): Limit 6000, Requested 7000, please reduce", kind: "too_large" },
  { status: 429, words: "on tokens per min (TPM): Limit 30000, Used 28000, Requested 4000.", kind: "rate_limited" },
  { status: 500, words: "image input is not supported - hint: you may need to provide the mmproj", kind: "rejected" },
])("takes $status, $words, as $kind", ({ status, words, kind }) =>
  Effect.map(failureOf("openai", status, said(words)), (error) =>
    expect(error).toMatchObject({ kind, retryable: kind === "rate_limited", message: expect.stringContaining(words) }),
  ),
)

it.effect("does not retry an account that is out of credit", () =>
  Effect.gen(function* () {
    const error = yield* failureOf("openai", 429, { error: { code: "insufficient_quota", message: "Over quota" } })
    expect(error).toMatchObject({ kind: "rate_limited", retryable: false, message: expect.stringContaining("billing") })
  }),
)

it.effect.each([
  { status: 529, advice: undefined, kind: "unavailable", retryable: true },
  { status: 408, advice: undefined, kind: "unavailable", retryable: true },
  { status: 404, advice: undefined, kind: "rejected", retryable: false },
  { status: 500, advice: "false", kind: "unavailable", retryable: false },
  { status: 400, advice: "true", kind: "rejected", retryable: true },
])("takes $status with x-should-retry $advice as $kind", ({ status, advice, ...expected }) =>
  Effect.gen(function* () {
    const error = yield* failureOf("direct", status, claude("x", "Why"), advice ? { "x-should-retry": advice } : {})
    expect(error).toMatchObject({ ...expected, message: expect.stringContaining("Why.") })
  }),
)

it.effect("goes by the status in the body of an error in mid-stream", () =>
  Effect.gen(function* () {
    const { send } = canned("openai", () => eventStream([{ error: { code: 429, message: "Slow down" } }]))
    assert.strictEqual((yield* Effect.flip(send())).kind, "rate_limited")
  }),
)

// The test clock stands at the epoch.
it.effect.each<{ headers: Record<string, string>; wait: number | null }>([
  { headers: { "retry-after-ms": "250", "retry-after": "9" }, wait: 250 },
  { headers: { "retry-after": "1.5" }, wait: 1500 },
  { headers: { "retry-after": "Thu, 01 Jan 1970 00:00:30 GMT" }, wait: 30_000 },
  { headers: { "retry-after": "-1" }, wait: 0 },
  { headers: { "retry-after": "soon" }, wait: null },
  { headers: {}, wait: null },
])("reads $headers as a wait of $wait", ({ headers, wait }) =>
  Effect.map(failureOf("direct", 429, {}, headers), (error) => assert.strictEqual(error.retryAfterMs, wait)),
)

it.effect("keeps keys and whole pages out of its message", () =>
  Effect.gen(function* () {
    const quoted = yield* failureOf("openai", 401, { error: { message: "Bad key made-up-openai-key" } })
    assert.include(quoted.message, "Bad key ***")
    const signed = yield* failureOf("bedrock", 403, { message: "Signed:\nx-amz-security-token:sesame\n" })
    assert.notInclude(signed.message, "sesame")
    assert.isBelow((yield* failureOf("direct", 502, "x".repeat(50_000))).message.length, 800)
  }),
)

it.effect.each(TRANSPORTS)("names the cause when %s cannot be reached", (transport) =>
  Effect.gen(function* () {
    const { send } = canned(transport, () => {
      throw new TypeError("fetch failed", { cause: new Error("connect ECONNREFUSED") })
    })
    const expected = { kind: "unavailable", retryable: true, message: expect.stringContaining("ECONNREFUSED") }
    expect(yield* Effect.flip(send())).toMatchObject(expected)
  }),
)

it.effect.each(TRANSPORTS)("does not retry a baseUrl that is no URL on %s", (transport) =>
  Effect.gen(function* () {
    const error = yield* Effect.flip(senderFor(apiAt("not a url", transport)).send())
    expect(error).toMatchObject({ retryable: false, message: expect.stringContaining("baseUrl") })
  }),
)

it.each([
  "Failed to acquire Google OAuth credentials.",
  "Failed to resolve AWS credentials from the credential provider chain.",
])("does not retry the connection error %j", (message) => {
  const context = { endpoint: { name: "The cloud", authRemedy: "Log in." }, secret: null, now: 0 }
  expect(classifyFailure(new Error(message, { cause: new Error("None found") }), context)).toMatchObject({
    kind: "unauthorized",
    retryable: false,
    message: "The cloud needs credentials: None found. Log in.",
  })
})
