import { expect, it } from "@effect/vitest"
import * as Effect from "effect/Effect"
import { openaiApi } from "../../src/api/openai/index.ts"
import { buildContext, messagesOf } from "../../src/context/build.ts"
import * as row from "../unit/rows.ts"
import { call, canned, cannedFetch, connect, eventStream, results, senderFor, user } from "./rig.ts"

const event = (type: string, fields: object = {}) => ({ type: `response.${type}`, ...fields })
const read = (...events: ReadonlyArray<object>) => canned("responses", () => eventStream(events))
const completed = (response: object = {}) => event("completed", { response })

it.effect.each([
  { options: {}, path: "/v1/responses" },
  { options: { baseUrl: "https://eu.api.openai.com/v1" }, path: "/v1/responses" },
  { options: { api: "chat" }, path: "/v1/chat/completions" },
  { options: { baseUrl: "http://127.0.0.1:1/v1" }, path: "/v1/chat/completions" },
  { options: { baseUrl: "http://127.0.0.1:1/v1", api: "responses" }, path: "/v1/responses" },
] as const)("asks $path with $options", ({ options, path }) =>
  Effect.gen(function* () {
    const { seen, fetch } = cannedFetch(() => new Response("{}", { status: 401 }))
    yield* Effect.flip(senderFor(openaiApi({ ...options, apiKey: "made-up", env: {}, fetch })).send())
    expect(seen.map(({ url }) => new URL(url).pathname)).toEqual([path])
  }),
)

it.effect("keeps the paragraphs of a summary, and encrypted reasoning that comes only at the end", () =>
  Effect.gen(function* () {
    const summary = ["One.", "Two."].map((text) => ({ type: "summary_text", text }))
    const item = { type: "reasoning", id: "rs_1", summary }
    const { send, events } = read(
      event("output_item.added", { output_index: 0, item: { ...item, summary: [] } }),
      ...summary.map(({ text }, summary_index) =>
        event("reasoning_summary_text.delta", { output_index: 0, summary_index, delta: text }),
      ),
      event("output_item.done", { output_index: 0, item }),
      event("something_new"),
      completed({ output: [{ ...item, encrypted_content: "secret" }, { type: "web_search_call" }] }),
    )
    const replay = { id: "rs_1", summary, encrypted_content: "secret" }
    expect((yield* send()).parts).toEqual([{ type: "thinking", text: "One.\n\nTwo.", signature: null, replay }])
    expect(events.map(({ text = "" }) => text).join("")).toBe("One.\n\nTwo.")
  }),
)

it.scoped("goes on from a history whose records name no issuer, as those of release 0.1.0 do", () =>
  Effect.gen(function* () {
    const { api, model, send } = yield* connect("responses")
    const called = row.called("shell", "ok", { after: 1, callId: "call_1" })
    const rows = row.rows(row.user("a"), row.thought("hm", "prefix"), called, row.said("done"), row.user("b"))
    yield* send({ messages: messagesOf(buildContext(rows, row.target(api.features("gpt-6-sol")))) })
    expect(model.requests[0].body.input.map(({ type }) => type).join(" ")).toBe(
      "message function_call function_call_output message message",
    )
  }),
)

it.effect("shows a refusal as text", () =>
  Effect.gen(function* () {
    const { send } = read(event("refusal.delta", { item_id: "msg_1", delta: "No." }), completed())
    expect(yield* send()).toMatchObject({ stop: "refusal", parts: [{ type: "text", text: "No." }] })
  }),
)

it.effect("bills a response that failed, and goes by its code", () =>
  Effect.gen(function* () {
    const failed = (code: string) =>
      read(event("failed", { response: { error: { code, message: "Why" }, usage: { input_tokens: 7 } } }))
    const { send, charges } = failed("server_error")
    expect(yield* Effect.flip(send())).toMatchObject({ kind: "unavailable", retryable: true })
    expect(charges()).toMatchObject([{ usage: { input: 7 } }])
    expect(yield* Effect.flip(failed("image_too_large").send())).toMatchObject({ refusal: { of: "request" } })
    const overflow = read({ type: "error", code: "context_length_exceeded", message: "Why" })
    expect(yield* Effect.flip(overflow.send())).toMatchObject({ kind: "too_large" })
  }),
)

it.effect("sends no id without its reasoning, and no reasoning that nothing follows", () =>
  Effect.gen(function* () {
    const { send, seen } = read(completed())
    const parts = [
      { type: "text", text: "Let me see.", replay: { id: "msg_1", phase: "commentary" } },
      { ...call("c"), replay: { id: "fc_1" } },
      { type: "thinking", text: "", signature: null, replay: { id: "rs_1", summary: [], encrypted_content: "x" } },
    ]
    yield* send({ messages: [user("a"), { role: "assistant", parts }, results("c")] })
    const { input, tools } = yield* Effect.promise(() => seen[0].json())
    expect(input.map(({ type, id, phase }) => [type, id, phase].join(" ").trim())).toEqual([
      "message",
      "message  commentary",
      "function_call",
      "function_call_output",
    ])
    expect(tools).toMatchObject([{ name: "shell", strict: false }])
  }),
)
