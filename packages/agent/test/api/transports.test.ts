import { assert, describe, expect, it } from "@effect/vitest"
import { tokenUsage } from "@heddle/contracts"
import { renderTranscript } from "@heddle/core"
import { IMAGE_TOKENS, summaryOf } from "@heddle/testkit"
import * as Effect from "effect/Effect"
import * as Fiber from "effect/Fiber"
import type { Message } from "../../src/api/port.ts"
import { CLAUDE_TRANSPORTS, call, connect, results, said, TRANSPORTS, user } from "./rig.ts"

const image = (mimeType: string) => ({ type: "image", mimeType, base64: "aGk=" }) as const
const partial = [{ type: "text", text: "half a" }] as const

describe.each(TRANSPORTS)("%s", (transport) => {
  it.scoped("streams thinking and text, each delta with its part's index", () =>
    Effect.gen(function* () {
      const { model, send, events } = yield* connect(transport)
      const response = yield* send({ messages: [user("!think hm")] })

      expect(response).toMatchObject({
        parts: [
          { type: "thinking", text: "hm" },
          { type: "text", text: "re: !think hm" },
        ],
        stop: "end",
        compaction: null,
      })
      assert.deepStrictEqual(
        events.flatMap((event) => (event.type === "delta" ? [[event.part, event.index, event.text]] : [])),
        [
          ["thinking", 0, "h"],
          ["thinking", 0, "m"],
          ["text", 1, "re: !th"],
          ["text", 1, "ink hm"],
        ],
      )
      expect(model.requests).toMatchObject([{ transport, model: "claude-sonnet-5-5", system: "Be brief." }])
    }),
  )

  it.scoped("runs a tool round", () =>
    Effect.gen(function* () {
      const { send } = yield* connect(transport)
      const prompt = user("!write a.txt hi")
      const { parts, stop } = yield* send({ messages: [prompt] })
      expect({ parts, stop }).toMatchObject({
        parts: [{ type: "tool_call", name: "write", input: { path: "a.txt", content: "hi\n" } }],
        stop: "tool_use",
      })

      const ids = parts.flatMap((part) => (part.type === "tool_call" ? [part.id] : []))
      const next = yield* send({ messages: [prompt, { role: "assistant", parts }, results(...ids)] })
      expect(next.parts).toMatchObject([{ type: "text", text: "done" }])
    }),
  )

  it.scoped("returns several calls, with raw text for arguments that are no object or were cut off", () =>
    Effect.gen(function* () {
      const inputs = [{ a: 1 }, "", "[1]", '{"command": "l']
      const blocks = inputs.map((input, at) => ({ type: "tool_call", name: "shell", id: `c${at}`, input }) as const)
      const { send } = yield* connect(transport, () => ({ blocks, stop: "max_tokens" }))

      const { parts, stop } = yield* send()
      assert.strictEqual(stop, "max_tokens")
      expect(parts.map(({ replay: _, ...part }) => part)).toEqual([
        call("c0", { a: 1 }),
        call("c1"),
        call("c2", "[1]"),
        call("c3", '{"command": "l'),
      ])
    }),
  )

  it.scoped("does not take a call cut off before its arguments for a call without any", () =>
    Effect.gen(function* () {
      const blocks = [{ type: "tool_call", name: "shell", id: "c", input: "" }] as const
      const { send } = yield* connect(transport, () => ({ blocks, stop: "max_tokens" }))
      expect((yield* send()).parts).toMatchObject([call("c", "")])
    }),
  )

  // The Responses API reports a full window only as an error, and never pauses.
  const stops = ["refusal", "unknown", ...(transport === "responses" ? [] : ["context_full", "paused"])]
  it.scoped.each(stops)("reports the stop reason %s", (stop) =>
    Effect.gen(function* () {
      const { send } = yield* connect(transport, () => ({ blocks: partial, stop }))
      assert.strictEqual((yield* send()).stop, stop)
    }),
  )

  it.scoped("sends an image, and a note for one that no model reads", () =>
    Effect.gen(function* () {
      const { model, send } = yield* connect(transport)
      yield* send({ messages: [{ role: "user", parts: [image("image/png"), image("image/tiff")] }] })

      expect(model.requests).toMatchObject([{ imageCount: 1, messages: [{ text: expect.stringContaining("tiff") }] }])
      expect(JSON.stringify(model.requests[0]?.body)).toContain(
        !CLAUDE_TRANSPORTS.includes(transport)
          ? '"data:image/png;base64,aGk="'
          : '"media_type":"image/png","data":"aGk="',
      )
    }),
  )

  it.scoped("charges the model that served, with the cache counts apart", () =>
    Effect.gen(function* () {
      const usage = { input: 500, cacheRead: 200, cacheWrite: 300, output: 7 }
      const reply = { blocks: partial, model: "other", usage: { ...usage, cacheWrite1h: 100 } }
      const { send, charges } = yield* connect(transport, () => reply)

      expect(yield* send()).toMatchObject({ model: "other", contextTokens: 1007 })
      const cacheWrite1h = CLAUDE_TRANSPORTS.includes(transport) ? 100 : 0
      assert.deepStrictEqual(charges(), [{ model: "other", usage: tokenUsage(usage), cacheWrite1h }])
    }),
  )

  it.scoped("makes a valid request of an awkward history", () =>
    Effect.gen(function* () {
      const { model, send } = yield* connect(transport)
      const unsigned = { type: "thinking", text: "private", signature: null } as const
      const messages: ReadonlyArray<Message> = [
        said("first"),
        user("one"),
        user(" \n"),
        { role: "assistant", parts: [unsigned, { type: "text", text: "" }] },
        { role: "assistant", parts: [call("functions.shell:0", "{oops"), call("functions.shell:0", {}, "")] },
        results("functions.shell:0", "functions.shell:0"),
        { role: "assistant", parts: [call("functions.shell:0")] },
        { role: "tool", results: [{ callId: "functions.shell:0", output: "", isError: true }] },
        user("two \ud83d"),
      ]
      yield* send({ system: "", tools: [], messages })

      assert.deepStrictEqual(model.requests[0]?.history.prompts, ["one", "two \ufffd"])
      expect(JSON.stringify(model.requests[0]?.body)).toContain("{oops")
      expect(JSON.stringify(model.requests[0]?.body)).not.toContain("private")
    }),
  )

  it.scoped("does not hide a call that has no result", () =>
    Effect.gen(function* () {
      const { model, send } = yield* connect(transport)
      const messages = [user("a"), { role: "assistant", parts: [call("x")] }, results("y")] as const

      expect(yield* Effect.flip(send({ messages }))).toMatchObject({ kind: "rejected", retryable: false })
      expect(model.rejected).toMatchObject([{ reason: "unpaired_call" }])
    }),
  )

  it.scoped("carries a request for a local summary", () =>
    Effect.gen(function* () {
      const { model, send } = yield* connect(transport)
      const texts = [renderTranscript([{ role: "user", text: "one", images: [] }]), "Summarise."]
      const messages = [{ role: "user", parts: texts.map((text) => ({ type: "text", text }) as const) }] as const

      expect((yield* send({ tools: [], messages })).parts).toMatchObject([{ type: "text", text: summaryOf(["one"]) }])
      yield* send({ messages })
      expect(model.requests).toMatchObject([{ kind: "compaction" }, { kind: "turn" }])
    }),
  )

  it.scoped("fits a prompt of exactly the window, and finds one more token too large", () =>
    Effect.gen(function* () {
      const { send, charges } = yield* connect(transport, undefined, { window: IMAGE_TOKENS + 100 })
      const sendText = (length: number) => {
        const parts = [image("image/png"), { type: "text", text: "x".repeat(length) }] as const
        return send({ system: "", tools: [], messages: [{ role: "user", parts }] })
      }

      yield* sendText(400)
      expect(charges()).toMatchObject([{ usage: { input: IMAGE_TOKENS + 100, output: 101 } }])
      expect(yield* Effect.flip(sendText(401))).toMatchObject({ kind: "too_large", retryable: false })
    }),
  )

  const refusals = [
    { refusal: "unauthorized", kind: "unauthorized", retryable: false },
    { refusal: "rate_limited", kind: "rate_limited", retryable: true },
    { refusal: "server_error", kind: "unavailable", retryable: true },
    { refusal: "too_long", kind: "too_large", retryable: false },
  ] as const

  it.scoped.each(refusals)("classifies $refusal, and never retries it", ({ refusal, ...expected }) =>
    Effect.gen(function* () {
      const { model, send } = yield* connect(transport, () => ({ refusal, headers: { "retry-after": "2" } }))
      expect(yield* Effect.flip(send())).toMatchObject({ ...expected, retryAfterMs: 2000 })
      assert.lengthOf(model.requests, 1)
    }),
  )

  it.scoped.each(refusals)("classifies $refusal in mid-stream", ({ refusal, ...expected }) =>
    Effect.gen(function* () {
      const { send } = yield* connect(transport, () => ({ blocks: partial, failWith: refusal }))
      expect(yield* Effect.flip(send())).toMatchObject(expected)
    }),
  )

  it.scoped("fails retryably when the connection is lost in mid-reply", () =>
    Effect.gen(function* () {
      const { send } = yield* connect(transport, () => ({ blocks: partial, cut: true }))
      expect(yield* Effect.flip(send())).toMatchObject({ kind: "unavailable", retryable: true })
    }),
  )

  it.scoped("closes the connection when interrupted", () =>
    Effect.gen(function* () {
      const { model, send } = yield* connect(transport)
      const sending = yield* Effect.fork(send({ messages: [user("!hold")] }))
      yield* model.held
      yield* Fiber.interrupt(sending)
      yield* model.hungUp
    }),
  )
})
