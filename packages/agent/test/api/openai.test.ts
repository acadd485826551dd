import { assert, describe, expect, it } from "@effect/vitest"
import { tokenUsage } from "@heddle/contracts"
import * as Effect from "effect/Effect"
import { chatBody } from "../../src/api/openai/chat/request.ts"
import { openaiApi } from "../../src/api/openai/index.ts"
import { call, canned, eventStream, requestOf, results, said, senderFor, user } from "./rig.ts"

const OPENAI = "https://api.openai.com/v1"
const LOCAL = "http://127.0.0.1:11434/v1"

const requestBody = (request, baseUrl) => new Response(chatBody(request, baseUrl, new Set())).json()

describe("requests", () => {
  it.each([
    [OPENAI, "gpt-4o", "max_completion_tokens"],
    ["https://mine.openai.azure.com/openai/v1", "mine", "max_completion_tokens"],
    [LOCAL, "openai/gpt-5.5", "max_completion_tokens"],
    [LOCAL, "gpt-oss:20b", "max_tokens"],
    [LOCAL, "qwen3", "max_tokens"],
  ])("limits output at %s for %s with %s", async (baseUrl, model, field) => {
    const limits = Object.entries(await requestBody(requestOf({ model }), baseUrl)).filter(([key]) =>
      key.startsWith("max_"),
    )
    assert.deepStrictEqual(limits, [[field, 1000]])
  })

  it.effect("gives a fetch of the caller's a body that it may read in any way, or take for its own", () =>
    Effect.gen(function* () {
      const seen = []
      const fetch = async (_url, { body }) => {
        seen.push(await new Blob([body]).text())
        for await (const chunk of body.stream()) chunk.fill(0)
        return eventStream([{ choices: [{ delta: { content: "ok" }, finish_reason: "stop" }] }])
      }
      const { send } = senderFor(openaiApi({ api: "chat", apiKey: "made-up-openai-key", env: {}, fetch }))
      const messages = [user("hello")]
      yield* send({ messages })
      yield* send({ messages })

      expect(seen).toEqual([expect.stringContaining('"hello"'), seen[0]])
    }),
  )

  it("sends tools, a limit and an effort only where there are any", async () => {
    const bare = await requestBody(requestOf({ tools: [], maxOutputTokens: null }), LOCAL)
    assert.hasAllKeys(bare, ["model", "stream", "stream_options", "messages"])
    assert.strictEqual((await requestBody(requestOf({ effort: "low" }), LOCAL)).reasoning_effort, "low")
  })

  it("leaves out signed thinking, and joins neighbours", async () => {
    const signed = [
      { type: "thinking", text: "hm", signature: "s" },
      { type: "redacted_thinking", data: "d" },
    ] as const
    const messages = [user("a"), { role: "assistant", parts: signed }, user("b"), said("c"), user("d")] as const
    assert.deepStrictEqual((await requestBody(requestOf({ system: "", messages }), LOCAL)).messages, [
      { role: "user", content: ["a", "b"].map((text) => ({ type: "text", text }) as const) },
      { role: "assistant", content: "c" },
      { role: "user", content: "d" },
    ])
  })

  it("shortens a long id only for OpenAI", async () => {
    const id = "x".repeat(50)
    const request = requestOf({ messages: [user("a"), { role: "assistant", parts: [call(id)] }, results(id)] })
    expect((await requestBody(request, OPENAI)).messages.at(-1)).toMatchObject({ tool_call_id: "x".repeat(40) })
    expect((await requestBody(request, LOCAL)).messages.at(-1)).toMatchObject({ tool_call_id: id })
  })
})

describe("streams", () => {
  const delta = (fields: object) => ({ choices: [{ delta: fields }] })
  const finish = (finish_reason: string) => ({ choices: [{ finish_reason }] })
  const read = (...chunks: ReadonlyArray<object>) => canned("openai", () => eventStream(chunks))
  const piece = (at: { index?: number; id?: string }, name: string | undefined, text: unknown) =>
    delta({ tool_calls: [{ ...at, function: { name, arguments: text } }] })

  it.effect.each(["reasoning", "reasoning_content"])("reads %s as unsigned thinking", (field) =>
    Effect.gen(function* () {
      const { parts } = yield* read(delta({ [field]: "hm" }), delta({ content: "hi" }), finish("stop")).send()
      assert.deepStrictEqual(parts, [
        { type: "thinking", text: "hm", signature: null, replay: { field } },
        { type: "text", text: "hi" },
      ])
    }),
  )

  const [A, B] = ['{"n":1}', '{"n":2}']
  it.effect.each([
    {
      quirk: "have no index",
      chunks: [piece({ id: "a" }, "t", ""), piece({}, undefined, A), piece({ id: "b" }, "t", B)],
    },
    { quirk: "have no id", chunks: [piece({ index: 0 }, "t", A), piece({ index: 1 }, "t", B)] },
    { quirk: "have neither", chunks: [piece({}, "t", A), piece({}, "t", B)] },
    { quirk: "share an index", chunks: [piece({ index: 0, id: "a" }, "t", A), piece({ index: 0, id: "b" }, "t", B)] },
    { quirk: "share an id", chunks: [piece({ index: 0, id: "a" }, "t", A), piece({ index: 1, id: "a" }, "t", B)] },
    { quirk: "give objects as arguments", chunks: [piece({}, "t", { n: 1 }), piece({}, "t", { n: 2 })] },
    {
      quirk: "interleave and repeat their names",
      chunks: [piece({ index: 0 }, "t", '{"n"'), piece({ index: 1 }, "t", B), piece({ index: 0 }, "t", ":1}")],
    },
  ])("tells apart calls that $quirk, and end in stop", ({ chunks }) =>
    Effect.gen(function* () {
      const { parts, stop } = yield* read(...chunks, finish("stop")).send()
      assert.strictEqual(stop, "tool_use")
      expect(parts).toMatchObject([1, 2].map((n) => ({ name: "t", input: { n }, id: expect.stringMatching(/./) })))
      assert.strictEqual(new Set(parts.map((part) => part.type === "tool_call" && part.id)).size, 2)
    }),
  )

  it.effect("keeps a message's own fields on a part that goes back", () =>
    Effect.gen(function* () {
      const { parts } = yield* read(piece({}, "t", A), delta({ content: "\n", state: "s" }), finish("stop")).send()
      expect(parts.map(({ replay }) => replay)).toEqual([{ message: { state: "s" } }, undefined])
    }),
  )

  it.effect("never makes up the same id twice", () =>
    Effect.gen(function* () {
      const { send } = read(piece({}, "t", A), finish("stop"))
      assert.notDeepEqual((yield* send()).parts, (yield* send()).parts)
    }),
  )

  it.effect("takes cached and written tokens out of the input", () =>
    Effect.gen(function* () {
      const usage = {
        prompt_tokens: 1000,
        prompt_tokens_details: { cached_tokens: 200, cache_write_tokens: 300 },
        completion_tokens: 50,
        completion_tokens_details: { reasoning_tokens: 20 },
      }
      const { send, charges } = read(finish("stop"), { usage })
      assert.strictEqual((yield* send()).contextTokens, 1050)
      expect(charges()).toMatchObject([{ usage: { input: 500, cacheRead: 200, cacheWrite: 300, reasoning: 20 } }])
    }),
  )

  it.effect.each([null, {}, { prompt_tokens: null }])("counts the usage %j as zero, and as no measure", (usage) =>
    Effect.gen(function* () {
      const { send, charges } = read({ ...finish("stop"), usage })
      assert.isNull((yield* send({ model: "qwen3" })).contextTokens)
      assert.deepStrictEqual(charges(), [{ model: "qwen3", usage: tokenUsage({}), cacheWrite1h: 0 }])
    }),
  )

  it.effect("shows a refusal as text", () =>
    Effect.gen(function* () {
      const response = yield* read(delta({ refusal: "No." }), finish("stop")).send()
      expect(response).toMatchObject({ stop: "refusal", parts: [{ type: "text", text: "No." }] })
    }),
  )

  it.effect("fails retryably on a stream that just ends, or that the server gave up", () =>
    Effect.gen(function* () {
      for (const { send } of [read(delta({ content: "h" })), read(finish("abort"))]) {
        expect(yield* Effect.flip(send())).toMatchObject({ kind: "unavailable", retryable: true })
      }
    }),
  )
})
