import { assert, describe, expect, it } from "@effect/vitest"
import { tokenUsage } from "@heddle/contracts"
import { type Script, summaryOf } from "@heddle/testkit"
import * as Effect from "effect/Effect"
import * as Schema from "effect/Schema"
import { traitsOf } from "../../src/api/anthropic/models.ts"
import { requestParams } from "../../src/api/anthropic/request.ts"
import type { Message, ModelRequest } from "../../src/api/port.ts"
import { apiAt, CLAUDE_TRANSPORTS, call, canned, connect, eventStream, requestOf, results, said, user } from "./rig.ts"

const COMPACTION_BETA = "compact-2026-09-04"
const BINDING_BETA = "thinking-binding-controls-2026-08-01"
const SUMMARISE = { instructions: null }

const paramsOf = (fields: Partial<ModelRequest>) => {
  const request = requestOf(fields)
  return requestParams(request, traitsOf(request.model, "direct"))
}
const fieldsOf = Schema.decodeUnknownSync(Schema.Record({ key: Schema.String, value: Schema.Unknown }))

const MODELS = [
  { name: "claude-fable-5", binds: false },
  { name: "claude-fable-5-1", binds: true },
  { name: "claude-mythos-5", binds: false },
  { name: "claude-mythos-5-1", binds: false },
  { name: "claude-opus-5", binds: false },
  { name: "claude-opus-5-5", binds: true },
  { name: "claude-sonnet-5", binds: false },
  { name: "claude-sonnet-5-5", binds: true },
  { name: "claude-haiku-5-5", binds: true },
]

const thinksThenCalls: Script = () => ({
  blocks: [
    { type: "reasoning", text: " odd\n spacing " },
    { type: "redacted_reasoning" },
    { type: "reasoning", text: "" },
    { type: "tool_call", id: "c", name: "shell", input: {} },
  ],
})

describe.each(CLAUDE_TRANSPORTS)("%s", (transport) => {
  const onBedrock = transport === "bedrock"
  const idOf = (name: string) => (onBedrock ? `global.anthropic.${name}` : name)
  const served = MODELS.filter(({ name }) => !onBedrock || name !== "claude-mythos-5")

  it.scoped.each(served)("$name thinks adaptively, with effort, caching and its binding", ({ name, binds }) =>
    Effect.gen(function* () {
      const { model, api, send } = yield* connect(transport)
      const response = yield* send({ model: idOf(name), effort: "xhigh" })
      const body = fieldsOf(model.requests[0]?.body)
      const drops = binds && !onBedrock

      assert.strictEqual(response.model, name)
      assert.strictEqual(api.features(idOf(name)).bindsThinking, binds)
      assert.deepStrictEqual(body.thinking, {
        type: "adaptive",
        display: "summarized",
        ...(drops && { block_binding: { prefix_mismatch_behavior: "drop_block" } }),
      })
      assert.strictEqual(model.requests[0]?.headers["anthropic-beta"], drops ? BINDING_BETA : undefined)
      assert.deepStrictEqual(body.output_config, { effort: "xhigh" })
      expect(body.messages).toMatchObject([{ content: [{ cache_control: { type: "ephemeral" } }] }])
    }),
  )

  it.scoped.each(served)("$name gets its thinking back verbatim, on another server too", ({ name }) =>
    Effect.gen(function* () {
      const { parts } = yield* (yield* connect(transport, thinksThenCalls)).send({ model: idOf(name) })
      const { model, send } = yield* connect(transport)
      yield* send({ model: idOf(name), messages: [user("hello"), { role: "assistant", parts }, results("c")] })

      const content = [
        { type: "thinking", thinking: " odd\n spacing " },
        { type: "redacted_thinking" },
        { type: "thinking", thinking: "" },
        { type: "tool_use" },
      ]
      expect(model.requests[0]?.body).toMatchObject({ messages: [{}, { content }, {}] })
    }),
  )

  it.scoped.each(["claude-opus-4-6", "claude-opus-4-5", "claude-haiku-4-5", "claude-3-5-haiku", "my-alias"])(
    "makes a valid request to %s",
    (name) =>
      Effect.gen(function* () {
        const { model, send } = yield* connect(transport)
        yield* send({ model: idOf(name), effort: "xhigh", maxOutputTokens: null })
        const { thinking } = fieldsOf(model.requests[0]?.body)
        assert.deepStrictEqual(thinking, name === "claude-opus-4-6" ? { type: "adaptive" } : undefined)
      }),
  )

  it.scoped("bills the prompt of a reply that is cut off", () =>
    Effect.gen(function* () {
      const reply = { blocks: [], usage: { input: 40, output: 9 }, failWith: "server_error" } as const
      const { send, charges } = yield* connect(transport, () => reply)
      yield* Effect.flip(send())
      expect(charges()).toMatchObject([{ usage: { input: 40, output: 1 } }])
    }),
  )
})

describe.each(["direct", "vertex"] as const)("%s", (transport) => {
  it.scoped.each(MODELS)("$name compacts natively, and the block leads the next request", ({ name }) =>
    Effect.gen(function* () {
      const { model, send } = yield* connect(transport)
      const history = [user("one"), said("re: one")]
      const { compaction, ...response } = yield* send({ model: name, messages: history, compaction: SUMMARISE })
      assert(compaction !== null)
      expect(response).toMatchObject({ stop: "compaction", parts: [], contextTokens: null })
      assert.strictEqual(compaction.summary, summaryOf(["one"]))

      yield* send({ model: name, messages: [{ role: "compaction", block: compaction.block }, user("two")] })
      yield* send({ model: name })
      expect(fieldsOf(model.requests[1]?.body).messages).toEqual([
        { role: "assistant", content: [compaction.block] },
        expect.objectContaining({ role: "user" }),
      ])
      expect(model.requests[1]?.history).toMatchObject({ prompts: ["one", "two"], summarised: 1 })
      assert.deepStrictEqual(
        model.requests.map(({ headers }) => String(headers["anthropic-beta"]).includes(COMPACTION_BETA)),
        [true, true, false],
      )
    }),
  )

  it.scoped.each(["refusal", "end"] as const)("bills a compaction that stops on %s without a summary", (stop) =>
    Effect.gen(function* () {
      const usage = { input: 900, output: 3 }
      const { send, charges } = yield* connect(transport, () => ({ blocks: [], stop, usage }))
      expect(yield* send({ compaction: SUMMARISE })).toMatchObject({ stop, compaction: null, contextTokens: null })
      expect(charges()).toMatchObject([{ usage }])
    }),
  )

  it.scoped("charges each iteration apart, and measures the context by the reply's", () =>
    Effect.gen(function* () {
      const reply = { input: 60_000, output: 10 }
      const summary = { input: 70_000, output: 500 }
      const iterations = [
        { type: "message", model: "claude-opus-5", ...reply },
        { type: "compaction", ...summary },
      ] as const
      const { send, charges } = yield* connect(transport, () => ({ blocks: [], usage: reply, iterations }))

      expect(yield* send()).toMatchObject({ model: "claude-opus-5", contextTokens: 60_010 })
      assert.deepStrictEqual(charges(), [
        { model: "claude-opus-5", usage: tokenUsage(reply), cacheWrite1h: 0 },
        { model: "claude-sonnet-5-5", usage: tokenUsage(summary), cacheWrite1h: 0 },
      ])
    }),
  )
})

it.scoped("survives a changed prefix wherever drop_block is sent, which is not on Bedrock", () =>
  Effect.gen(function* () {
    const { model, send } = yield* connect("direct")
    const { parts } = yield* send({ messages: [user("!think hm")] })
    const request = requestOf({ messages: [user("changed"), { role: "assistant", parts }, user("next")] })
    for (const transport of CLAUDE_TRANSPORTS) {
      yield* Effect.either(apiAt(model.url, transport).send(request, () => Effect.void))
    }
    expect(model.requests.slice(1)).toMatchObject([{ transport: "direct" }, { transport: "vertex" }])
    expect(model.rejected).toMatchObject([{ reason: "thinking_prefix_changed", request: { transport: "bedrock" } }])
  }),
)

it.scoped.each([
  { what: "Mythos 5", transport: "bedrock", fields: { model: "anthropic.claude-mythos-5" }, why: "bedrock-mantle" },
  { what: "native compaction", transport: "bedrock", fields: { compaction: SUMMARISE }, why: "Amazon Bedrock" },
  { what: "native compaction", transport: "openai", fields: { compaction: SUMMARISE }, why: "no native compaction" },
  {
    what: "a compaction block for an older model",
    transport: "direct",
    fields: { model: "claude-haiku-4-5", messages: [{ role: "compaction", block: {} }] },
    why: "does not have native compaction",
  },
  { what: "an unknown effort", transport: "direct", fields: { effort: "hihg" }, why: "low, medium, high" },
] as const)("refuses $what on $transport before sending", ({ transport, fields, why }) =>
  Effect.gen(function* () {
    const { model, send } = yield* connect(transport)
    expect(yield* Effect.flip(send(fields))).toMatchObject({ kind: "rejected", message: expect.stringContaining(why) })
    assert.deepStrictEqual([model.requests, model.rejected], [[], []])
  }),
)

describe("models", () => {
  it.each([
    ["claude-haiku-5-5@default", { bindsThinking: true, nativeCompaction: true }],
    ["claude-opus-4-5@20251101", { adaptiveThinking: false, efforts: ["low", "medium", "high"] }],
    ["claude-opus-4-20250514", { adaptiveThinking: false, efforts: [], bindsThinking: false }],
    ["claude-3-haiku-20240307", { safeOutputTokens: 4096, bindsThinking: false }],
    ["claude-opus-5-6", { dropsThinking: true, nativeCompaction: true }],
    ["claude-mythos-5", { usable: true }],
    ["my-alias", { bindsThinking: true, dropsThinking: false, nativeCompaction: expect.stringContaining("not known") }],
  ])("knows %s on Vertex", (id, traits) => expect(traitsOf(id, "vertex")).toMatchObject(traits))

  it.each([
    ["us.anthropic.claude-opus-4-6-v1", { adaptiveThinking: true, apiVersion: "bedrock-2023-05-31" }],
    ["eu.anthropic.claude-sonnet-4-20250514-v1:0", { adaptiveThinking: false }],
    ["arn:aws:bedrock:us-east-1:1:inference-profile/us.anthropic.claude-opus-5-5", { apiVersion: null }],
    ["global.anthropic.claude-mythos-5", { usable: expect.stringContaining("bedrock-mantle") }],
    ["global.anthropic.claude-mythos-5-1", { usable: true }],
  ])("knows %s on Bedrock", (id, traits) => expect(traitsOf(id, "bedrock")).toMatchObject(traits))
})

describe("requests", () => {
  const marksIn = (value: unknown) => JSON.stringify(value).split('"cache_control"').length - 1
  const unmarked = (value: unknown) => JSON.stringify(value).replaceAll(',"cache_control":{"type":"ephemeral"}', "")
  const round: ReadonlyArray<Message> = [{ role: "assistant", parts: [call("a.b")] }, results("a.b")]

  it("marks the system prompt and the last two user turns for the cache, unless it is a one-off", () => {
    const messages = [user("one"), ...round, ...round]
    const params = paramsOf({ messages })
    assert.deepStrictEqual([params.system, ...params.messages].map(marksIn), [1, 0, 0, 1, 0, 1])
    assert.strictEqual(marksIn(paramsOf({ messages, oneOff: true })), 0)
  })

  it("keeps its prefix as the conversation grows, renamed ids included", () => {
    const before = paramsOf({ messages: [user("one"), ...round, ...round] }).messages
    const after = paramsOf({ messages: [user("one"), ...round, ...round, ...round] }).messages
    assert.strictEqual(unmarked(after.slice(0, before.length)), unmarked(before))
  })

  it("leaves out thinking that nothing follows", () => {
    const thinking = { type: "thinking", text: "hm", signature: "s" } as const
    const { messages } = paramsOf({ messages: [user("a"), { role: "assistant", parts: [thinking] }, user("b")] })
    expect(messages).toMatchObject([{ role: "user", content: [{ text: "a" }, { text: "b" }] }])
  })

  it.each([
    ["claude-opus-4-6", "xhigh", "high"],
    ["claude-opus-4-6", "max", "max"],
    ["claude-opus-5", "minimal", "low"],
    ["claude-haiku-4-5", "high", undefined],
  ])("gives %s, asked for effort %s, %s", (model, effort, sent) => {
    assert.strictEqual(paramsOf({ model, effort }).output_config?.effort, sent)
  })

  it("passes on the instructions for a compaction", () => {
    const { compaction } = paramsOf({ compaction: { instructions: "Keep paths." } })
    assert.deepStrictEqual(compaction, { type: "summarize", instructions: "Keep paths." })
  })
})

describe("streams", () => {
  const start = { type: "message_start", message: {} }
  const block = (index: number, content_block: object) => ({ type: "content_block_start", index, content_block })
  const end = (stop_reason: string) => [{ type: "message_delta", delta: { stop_reason } }, { type: "message_stop" }]
  const read = (...frames: ReadonlyArray<object>) => canned("direct", () => eventStream(frames))

  it.effect("skips events and blocks that it does not know, and counts missing usage as zero", () =>
    Effect.gen(function* () {
      const delta = { type: "content_block_delta", index: 1, delta: { type: "text_delta", text: "hi" } }
      const blocks = [block(0, { type: "novel" }), block(1, { type: "text", text: "" })]
      const { send, events, charges } = read(start, { type: "novel" }, ...blocks, delta, ...end("end_turn"))

      expect(yield* send()).toMatchObject({ parts: [{ text: "hi" }], contextTokens: null })
      expect(events).toContainEqual({ type: "delta", part: "text", index: 0, text: "hi" })
      expect(charges()).toMatchObject([{ usage: tokenUsage({}) }])
    }),
  )

  it.effect("keeps every field of a compaction block, and takes a blank summary for none", () =>
    Effect.gen(function* () {
      const whole = { novel: [1], type: "compaction", content: "sum", signature: "s", tool_changes: null }
      const { compaction } = yield* read(start, block(0, whole), ...end("compaction")).send()
      assert.strictEqual(JSON.stringify(compaction?.block), JSON.stringify(whole))

      const blank = yield* read(start, block(0, { ...whole, content: " " }), ...end("compaction")).send()
      assert.isNull(blank.compaction)
    }),
  )

  it.effect("fails retryably on a stream that just ends, and for good on a malformed one", () =>
    Effect.gen(function* () {
      expect(yield* Effect.flip(read(start).send())).toMatchObject({ kind: "unavailable", retryable: true })
      const malformed = read(start, { type: "content_block_delta" }, ...end("end_turn"))
      expect(yield* Effect.flip(malformed.send())).toMatchObject({ kind: "unavailable", retryable: false })
    }),
  )
})
