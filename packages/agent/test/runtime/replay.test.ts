import { describe, expect, it } from "@effect/vitest"
import { UNVERIFIED_KEY, withBuiltInAgent } from "@heddle/testkit"
import * as Effect from "effect/Effect"
import { call, fullAccess, last, noticesOf, ofType, on, say } from "./world.ts"

const think = (text: string) => ({ type: "reasoning", text }) as const
const toolRound = { blocks: [think("hmm"), call("shell", { command: "true" }), call("shell", { command: "true" })] }
const sent = (heddle): string => JSON.stringify(last(heddle).body)
const completed = { status: "completed" }

const RETURNED = [
  { server: "responses", mark: '"encrypted_content"' },
  { server: "deepseek", mark: '"reasoning_content":"hmm"' },
  { server: "gemini", mark: '"thought_signature":"signature of call_1_0"' },
  { server: "openrouter", mark: '"text":"hmm","signature":"signature of hmm"' },
  { server: "mistral", mark: '{"type":"thinking","thinking":[{"type":"text","text":"hmm"}]}' },
] as const

it.scoped.each(RETURNED)(
  "gives $server back what it returned, after a restart and in a fork, and nobody else",
  ({ server, mark }) =>
    Effect.gen(function* () {
      const heddle = yield* withBuiltInAgent({
        on: server,
        vendors: server === "responses" ? [] : [server],
        model: "m",
      })
      heddle.replies(toolRound)
      const thread = yield* heddle.thread(["alpha"], fullAccess)
      expect(yield* thread.statuses).toEqual(["completed"])
      expect(sent(heddle)).toContain(mark)

      yield* heddle.steps({ type: "restart" })
      const fork = yield* thread.fork()
      for (const other of ["openai", "direct"]) {
        expect(yield* fork.send("next", on(other))).toMatchObject(completed)
        expect(sent(heddle)).not.toMatch(/hmm|signature|encrypted/)
      }
      expect(yield* fork.send("next", on(server, "another"))).toMatchObject(completed)
      expect(sent(heddle)).toContain(mark)
    }),
)

it.scoped("keeps what one vendor behind a gateway returned from the others", () =>
  Effect.gen(function* () {
    const heddle = yield* withBuiltInAgent({ on: "openrouter", vendors: ["openrouter"], model: "anthropic/one" })
    const thread = yield* heddle.thread(["!think hmm"])
    yield* thread.send("next", on("openrouter", "google/one"))
    expect(sent(heddle)).not.toContain("reasoning")
    yield* thread.send("next", on("openrouter", "anthropic/two"))
    expect(sent(heddle)).toContain("signature of hmm")
  }),
)

it.scoped("keeps the signatures of a server that imitates Anthropic's API from Claude", () =>
  Effect.gen(function* () {
    const heddle = yield* withBuiltInAgent({ model: "kimi-k3" })
    const thread = yield* heddle.thread(["!think hmm", "next"])
    expect(sent(heddle)).toContain("signature")
    yield* thread.send("next", on("vertex", "claude-sonnet-5-5"))
    expect(sent(heddle)).not.toContain("signature")
  }),
)

it.scoped("gives a server the ids of its own calls as it spelled them", () =>
  Effect.gen(function* () {
    const heddle = yield* withBuiltInAgent({ on: "openai", model: "kimi" })
    heddle.replies({ blocks: [{ ...call("shell", { command: "true" }), id: "functions.shell:0" }] })
    yield* heddle.thread(["alpha"], fullAccess)
    expect(last(heddle).body.messages.at(-1).tool_call_id).toBe("functions.shell:0")
  }),
)

it.scoped.each([
  { server: "deepseek", rejections: ["thinking_gap"] },
  { server: "mistral", rejections: ["invalid_id"] },
] as const)("takes another server's tool calls to $server, and is refused only once", ({ server, rejections }) =>
  Effect.gen(function* () {
    const heddle = yield* withBuiltInAgent({ vendors: [server], rejections })
    const thread = yield* heddle.thread(["!shell true"], fullAccess)
    expect(yield* thread.send("!shell true", on(server, "m"))).toMatchObject(completed)
    expect(yield* thread.send("next")).toMatchObject(completed)
    expect(heddle.model.rejected).toHaveLength(1)
    expect(noticesOf(yield* thread.get)).toEqual([])
  }),
)

it.scoped.each([
  { model: "devstral-2", rejections: [] },
  { model: "an-alias", rejections: ["role_order"] },
])("goes on with $model on Mistral after a turn was interrupted in a tool call", ({ model, rejections }) =>
  Effect.gen(function* () {
    const heddle = yield* withBuiltInAgent({ on: "mistral", vendors: ["mistral"], model, rejections })
    const thread = yield* heddle.thread(["alpha"])
    yield* thread.post("!shell true")
    yield* heddle.steps({ type: "await_run_status", threadId: thread.id, ordinal: 2, status: "waiting" })
    yield* thread.interrupt
    yield* thread.idle
    expect(yield* thread.send("beta")).toMatchObject(completed)
    expect(ofType(yield* thread.get, "assistant_message").map(({ text }) => text)).toEqual(["re: alpha", "re: beta"])
  }),
)

it.scoped("gives Gemini its placeholder for a call that it did not sign", () =>
  Effect.gen(function* () {
    const rejections = ["thinking_gap", "altered_thinking"] as const
    const heddle = yield* withBuiltInAgent({ on: "gemini", vendors: ["gemini"], model: "m", rejections })
    // The second call's id is taken, so it goes back under another, which its signature does not fit.
    const again = { blocks: [{ ...call("shell", { command: "true" }), id: "same" }] }
    heddle.replies(again, again)
    const thread = yield* heddle.thread(["alpha"], fullAccess)
    expect(yield* thread.statuses).toEqual(["completed"])
    expect(sent(heddle)).toContain("skip_thought_signature_validator")
  }),
)

it.scoped("stops sending a field that its own server will not take back", () =>
  Effect.gen(function* () {
    const heddle = yield* withBuiltInAgent({
      on: "metered",
      vendors: ["metered"],
      model: "m",
      rejections: ["unsupported_field"],
    })
    const thread = yield* heddle.thread(["!think one", "!think two", "three"])
    expect(yield* thread.statuses).toEqual(["completed", "completed", "completed"])
    expect(heddle.model.rejected).toHaveLength(1)
    expect(noticesOf(yield* thread.get)).toEqual(["reasoning_refused"])
  }),
)

describe("the Responses API", () => {
  const current = { on: "responses", model: "gpt-6-sol" } as const
  const reasoningIds = (heddle) => last(heddle).body.input.flatMap(({ type, id }) => (type === "reasoning" ? [id] : []))

  it.scoped("takes over a thread from Chat, where a current model is refused with the remedy", () =>
    Effect.gen(function* () {
      const heddle = yield* withBuiltInAgent({ on: "openai", model: "gpt-5.5", rejections: ["unsupported_field"] })
      heddle.replies(toolRound)
      const thread = yield* heddle.thread(["alpha"], fullAccess)
      const { error } = yield* thread.send("beta", on("openai", "gpt-6-sol"))
      expect(error.message).toContain('"api": "responses"')
      expect(heddle.model.rejected).toHaveLength(1)

      heddle.replies(toolRound, { blocks: [say("done")], usage: { input: 100_000, cacheRead: 100_000, output: 0 } })
      const run = yield* thread.send("gamma", on("responses", "gpt-6-sol"))
      expect(last(heddle).history.prompts).toEqual(["alpha", "beta", "gamma"])
      expect(run).toMatchObject({ ...completed, costUsd: expect.closeTo(0.22, 2) })
    }),
  )

  it.scoped("sends the reasoning that is on the path, through a rollback and a compaction", () =>
    Effect.gen(function* () {
      const heddle = yield* withBuiltInAgent(current)
      const thread = yield* heddle.thread(["!think one", "!think two"])
      expect(ofType(yield* thread.get, "reasoning").map(({ text }) => text)).toEqual(["one", "two"])
      yield* thread.rollback({ toRun: 1 })
      yield* thread.send("!think three")
      expect(reasoningIds(heddle)).toEqual(["rs_1_0"])
      yield* thread.compact
      yield* thread.send("four")
      expect(reasoningIds(heddle)).toEqual(["rs_3_0"])
    }),
  )

  it.scoped("leaves out reasoning that a new key cannot decrypt, and keeps what comes after", () =>
    Effect.gen(function* () {
      let key = "made-up-first-key"
      const heddle = yield* withBuiltInAgent({ ...current, apiKey: async () => key, rejections: ["altered_thinking"] })
      heddle.replies(toolRound)
      const thread = yield* heddle.thread(["alpha"], fullAccess)
      key = "made-up-second-key"
      expect(yield* thread.send("!think beta")).toMatchObject(completed)
      yield* heddle.steps({ type: "restart" })
      yield* thread.send("gamma")

      expect(reasoningIds(heddle)).toEqual(["rs_3_0"])
      expect(heddle.model.rejected).toHaveLength(1)
      expect(noticesOf(yield* thread.get)).toEqual(["reasoning_refused"])
    }),
  )

  it.scoped("works for an organisation that gets no summaries, and on a model that does not reason", () =>
    Effect.gen(function* () {
      const apiKey = async () => UNVERIFIED_KEY
      const heddle = yield* withBuiltInAgent({ ...current, apiKey, rejections: ["unsupported_field"] })
      const thread = yield* heddle.thread(["!think one", "two"])
      expect(reasoningIds(heddle)).toEqual(["rs_1_0"])
      expect(yield* thread.send("three", on("responses", "gpt-4.1"))).toMatchObject(completed)
      expect(heddle.model.rejected).toHaveLength(1)
    }),
  )
})
