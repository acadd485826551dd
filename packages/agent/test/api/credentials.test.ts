import { afterEach, assert, expect, it, vi } from "@effect/vitest"
import * as Effect from "effect/Effect"
import { anthropicApi } from "../../src/api/anthropic/index.ts"
import { openaiApi } from "../../src/api/openai/index.ts"
import type { ModelApi } from "../../src/api/port.ts"
import { canned, cannedFetch, senderFor } from "./rig.ts"

const refuse = () => new Response("{}", { status: 500 })

/** The `authorization` header of each of the requests that an API sends. */
const authorizations = (make: (fetch: typeof globalThis.fetch) => ModelApi, count = 1) =>
  Effect.gen(function* () {
    const { seen, fetch } = cannedFetch(refuse)
    yield* Effect.replicateEffect(Effect.flip(senderFor(make(fetch)).send()), count)
    return seen.map(({ headers }) => headers.get("authorization"))
  })

afterEach(() => void vi.unstubAllEnvs())

it.effect.each([
  { transport: "direct", url: "https://api.anthropic.com/v1/messages", auth: "Bearer made-up-anthropic-key" },
  {
    transport: "vertex",
    url: "https://aiplatform.googleapis.com/v1/projects/scripted/locations/global/publishers/anthropic/models/claude-sonnet-5-5:streamRawPredict",
    auth: "Bearer made-up-vertex-token",
  },
  {
    transport: "bedrock",
    url: "https://bedrock-runtime.us-east-1.amazonaws.com/model/claude-sonnet-5-5/invoke-with-response-stream",
    auth: "AWS4-HMAC-SHA256 Credential=MADEUPAWSKEYID/",
  },
  { transport: "responses", url: "https://api.openai.com/v1/responses", auth: "Bearer made-up-openai-key" },
  { transport: "openai", url: "https://api.openai.com/v1/chat/completions", auth: "Bearer made-up-openai-key" },
] as const)("takes no address, key or header for $transport from the process", ({ transport, url, auth }) =>
  Effect.gen(function* () {
    const variables = [
      ...["API_KEY", "AUTH_TOKEN", "BASE_URL", "VERTEX_BASE_URL", "BEDROCK_BASE_URL"].map(
        (name) => `ANTHROPIC_${name}`,
      ),
      ...["API_KEY", "ADMIN_KEY", "BASE_URL", "ORG_ID", "PROJECT_ID"].map((name) => `OPENAI_${name}`),
      ...["AWS_BEARER_TOKEN_BEDROCK", "AWS_SESSION_TOKEN", "AWS_REGION", "CLOUD_ML_REGION"],
    ]
    for (const name of variables) vi.stubEnv(name, "ambient")
    for (const vendor of ["ANTHROPIC", "OPENAI"]) {
      vi.stubEnv(`${vendor}_CUSTOM_HEADERS`, "x-extra: ambient\nauthorization: ambient")
    }
    const { seen, send } = canned(transport, refuse)
    yield* Effect.flip(send())

    expect(seen).toMatchObject([{ url }])
    assert.include(seen[0]?.headers.get("authorization"), auth)
    seen[0]?.headers.forEach((value) => void assert.notInclude(value, "ambient"))
  }),
)

it.effect.each<{ reason: string; make: (fetch: typeof globalThis.fetch) => ModelApi }>([
  {
    reason: "ANTHROPIC_API_KEY is not set.",
    make: (fetch) => anthropicApi({ env: { ANTHROPIC_API_KEY: " " }, fetch }),
  },
  { reason: "OPENAI_API_KEY is not set.", make: (fetch) => openaiApi({ env: {}, fetch }) },
  {
    reason: "The apiKey holds a character that no key has.",
    make: (fetch) => openaiApi({ apiKey: "a\nb", env: {}, fetch }),
  },
  {
    reason: "TOKEN is not set.",
    make: (fetch) =>
      anthropicApi({ transport: "vertex", projectId: "p", region: "eu", accessTokenEnv: "TOKEN", env: {}, fetch }),
  },
])("sends nothing when $reason", ({ reason, make }) =>
  Effect.gen(function* () {
    const { seen, fetch } = cannedFetch(refuse)
    const api = make(fetch)
    assert.strictEqual((yield* api.missing)?.reason, reason)
    const error = yield* Effect.flip(senderFor(api).send())
    expect(error).toMatchObject({ kind: "unauthorized", message: expect.stringContaining(reason) })
    assert.isEmpty(seen)
  }),
)

it.effect("sends another server a key only if the options name one", () =>
  Effect.gen(function* () {
    const options = { baseUrl: "http://127.0.0.1:11434/v1", env: { OPENAI_API_KEY: "openai", MINE: "mine\n" } }
    assert.isNull(yield* openaiApi(options).missing)
    assert.deepStrictEqual(yield* authorizations((fetch) => openaiApi({ ...options, fetch })), [null])
    const named = yield* authorizations((fetch) => openaiApi({ ...options, apiKeyEnv: "MINE", fetch }))
    assert.deepStrictEqual(named, ["Bearer mine"])
  }),
)

it.effect("asks a key function anew for each request, and reports its failure", () =>
  Effect.gen(function* () {
    for (const make of [anthropicApi, openaiApi]) {
      let serial = 0
      const apiKey = async () => `key-${++serial}`
      const sent = yield* authorizations((fetch) => make({ apiKey, env: {}, fetch }), 2)
      assert.deepStrictEqual(sent, ["Bearer key-1", "Bearer key-2"])

      const { fetch } = cannedFetch(refuse)
      const broken = make({ apiKey: () => Promise.reject(new Error("vault sealed")), env: {}, fetch })
      const error = yield* Effect.flip(senderFor(broken).send())
      expect(error).toMatchObject({ kind: "unauthorized", message: expect.stringContaining("vault sealed") })
    }
  }),
)

it.effect("signs for Bedrock with the given credentials before those in env", () =>
  Effect.gen(function* () {
    const env = { AWS_ACCESS_KEY_ID: "FROMENV", AWS_SECRET_ACCESS_KEY: "made-up" }
    const credentials = { accessKeyId: "GIVEN", secretAccessKey: "made-up", sessionToken: "made-up" }
    const [header] = yield* authorizations((fetch) =>
      anthropicApi({ transport: "bedrock", region: "eu-west-1", credentials, env, fetch }),
    )
    expect(header).toMatch(/Credential=GIVEN\/\d+\/eu-west-1\/bedrock.*x-amz-security-token/)
  }),
)

it.effect("sends a Bedrock API key where there are no AWS keys", () =>
  Effect.gen(function* () {
    const env = { AWS_BEARER_TOKEN_BEDROCK: "made-up" }
    const sent = yield* authorizations((fetch) =>
      anthropicApi({ transport: "bedrock", region: "eu-west-1", env, fetch }),
    )
    assert.deepStrictEqual(sent, ["Bearer made-up"])
  }),
)
