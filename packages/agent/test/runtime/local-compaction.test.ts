import { writeFileSync } from "node:fs"
import { join } from "node:path"
import { describe, expect, it } from "@effect/vitest"
import { assertSameView, directedByPrompt, withBuiltInAgent } from "@heddle/testkit"
import * as Effect from "effect/Effect"
import { PRUNED_OUTPUT } from "../../src/context/entries.ts"
import { call, fullAccess, image, last, noticesOf, ofType, say, smallWindow, TRANSPORTS, toolOutputs } from "./world.ts"

const small = { on: "openai", ...smallWindow("m") } as const
const kinds = (heddle) => heddle.model.requests.map(({ kind }) => kind)
const full = { input: 28_000, output: 5 }

it.scoped.each(TRANSPORTS)(
  "compacts locally, restarts and goes on from the summary and the last turn, on %s",
  (transport) =>
    Effect.gen(function* () {
      const heddle = yield* withBuiltInAgent({ on: transport })
      const thread = yield* heddle.thread(["alpha", "beta", "!shell echo gamma"], fullAccess)
      yield* heddle.dispatch({
        type: "compact",
        threadId: thread.id,
        strategy: "local",
        instructions: "Keep the names.",
      })
      expect(ofType(yield* thread.idle, "compaction")).toMatchObject([
        { trigger: "manual", strategy: "local", overflow: false },
      ])
      expect(JSON.stringify(last(heddle).body)).toContain("Keep the names.")

      yield* heddle.steps({ type: "restart" })
      yield* thread.send("delta")
      expect(last(heddle).history).toMatchObject({
        summarised: 2,
        prompts: ["alpha", "beta", "!shell echo gamma", "delta"],
      })
      expect(toolOutputs(last(heddle))).toHaveLength(1)

      yield* thread.rollback({ toRun: 3 })
      yield* thread.send("epsilon")
      expect(last(heddle).history.summarised).toBe(0)
    }),
)

describe("automatic compaction", () => {
  it.scoped("counts cached tokens, happens once, tells subscribers, and lowers the meter", () =>
    Effect.gen(function* () {
      const heddle = yield* withBuiltInAgent(small)
      heddle.replies({
        blocks: [say("one")],
        usage: { input: 8000, cacheRead: 10_000, cacheWrite: 5000, output: 5000 },
      })
      const thread = yield* heddle.thread(["alpha"])
      const meter = heddle.api["thread.context"]({ threadId: thread.id })
      expect(yield* meter).toMatchObject({ used: 28_000, usable: 28_000, estimated: false })

      yield* thread.send("beta")
      yield* thread.send("gamma")
      expect(kinds(heddle)).toEqual(["turn", "compaction", "turn", "turn"])
      expect((yield* meter).used).toBeLessThan(1000)
      const { events } = yield* heddle.api["events.read"]({ threadId: thread.id })
      expect(events.filter(({ data }) => data.body?.type === "compaction")).toMatchObject([
        { type: "item.added", data: { body: { trigger: "auto", overflow: false, tokensBefore: 28_001 } } },
      ])
      expect(yield* thread.prompts).toEqual(["alpha", "beta", "gamma"])
    }),
  )

  it.scoped.each([
    { why: "compaction.auto is false", options: { ...small, compaction: { auto: false } } },
    { why: "the limits are unknown", options: { on: "openai", model: "m" } },
  ])("is off when $why", ({ options }) =>
    Effect.gen(function* () {
      const heddle = yield* withBuiltInAgent(options)
      yield* heddle.thread(["!tokens 5000000", "beta"])
      expect(kinds(heddle)).toEqual(["turn", "turn"])
    }),
  )

  it.scoped("goes on in mid-task through a synthetic prompt that gives the request again, as it does AGENTS.md", () =>
    Effect.gen(function* () {
      const heddle = yield* withBuiltInAgent(small)
      writeFileSync(join(heddle.folder, "AGENTS.md"), "Always use tabs.")
      heddle.replies(
        { blocks: [call("shell", { command: "echo round" })], usage: full },
        { blocks: [say("SUMMARY-OF [] END-SUMMARY")] },
        { blocks: [say("finished")] },
      )
      const thread = yield* heddle.thread(["Rename the widget."], fullAccess)

      const { turnItems } = yield* thread.get
      expect(turnItems.map(({ type }) => type)).toEqual([
        "user_message",
        "tool_call",
        "compaction",
        "user_message",
        "assistant_message",
      ])
      expect(turnItems[3]).toMatchObject({ synthetic: true, text: expect.stringContaining("Rename the widget.") })
      expect(last(heddle).history.messages).toMatchObject([{ role: "tool" }, { role: "user", text: turnItems[3].text }])
      expect(last(heddle).system).toContain("Always use tabs.")
    }),
  )

  it.scoped("names the system prompt when that alone is over the limit, and asks for no summary", () =>
    Effect.gen(function* () {
      const heddle = yield* withBuiltInAgent(small)
      const thread = yield* heddle.thread([], { ...fullAccess, instructions: "x".repeat(28_000 * 4) })
      heddle.replies({ blocks: [call("shell", { command: "true" })], usage: full })

      expect((yield* thread.send("alpha")).error).toEqual({
        _tag: "ContextWindowExceeded",
        message: expect.stringContaining("system prompt"),
      })
      expect(kinds(heddle)).toEqual(["turn"])
    }),
  )

  it.scoped("stops with a clear error, and does not loop, when the provider's count stays over the limit", () =>
    Effect.gen(function* () {
      const round = { blocks: [call("shell", { command: "true" })], usage: full }
      const heddle = yield* withBuiltInAgent({
        ...small,
        script: (request) => (request.kind === "turn" ? round : directedByPrompt(request)),
      })
      const thread = yield* heddle.thread([], fullAccess)
      expect((yield* thread.send("alpha")).error.message).toContain("too large to compact")
      expect(kinds(heddle)).toEqual(["turn", "compaction", "turn"])
    }),
  )

  it.scoped("gives AGENTS.md no more than a quarter of a small window", () =>
    Effect.gen(function* () {
      const heddle = yield* withBuiltInAgent({
        on: "openai",
        model: "m",
        models: { m: { limit: { context: 8192, output: 2048 } } },
      })
      writeFileSync(join(heddle.folder, "AGENTS.md"), "rule ".repeat(5000))
      yield* heddle.thread(["alpha"])
      expect(last(heddle).system.length).toBeLessThan(8000)
    }),
  )
})

it.scoped(
  "never takes a summary that was cut off: it asks for a shorter one, then gives up with the context intact",
  () =>
    Effect.gen(function* () {
      const heddle = yield* withBuiltInAgent(small)
      const thread = yield* heddle.thread(["alpha", "beta"])
      const cutOff = { blocks: [say("The user as")], stop: "max_tokens" } as const
      heddle.replies(cutOff, cutOff, cutOff)
      expect((yield* thread.compact).error?._tag).toBe("CompactionFailed")
      expect((yield* thread.compact).status).toBe("completed")
      expect(ofType(yield* thread.get, "compaction")).toMatchObject([{ summary: expect.stringContaining("alpha") }])
    }),
)

describe("a request that the provider refuses as too large", () => {
  const tooLong = { refusal: "too_long" } as const

  it.scoped.each(TRANSPORTS)("is sent again after a summary, with a note in place of each image, on %s", (transport) =>
    Effect.gen(function* () {
      const heddle = yield* withBuiltInAgent({ on: transport })
      const thread = yield* heddle.thread(["alpha"])
      heddle.replies(tooLong)
      expect((yield* thread.send("Describe this.", { attachments: [image] })).status).toBe("completed")

      expect(ofType(yield* thread.get, "compaction")).toMatchObject([
        { trigger: "auto", overflow: true, strategy: "local" },
      ])
      expect(last(heddle).imageCount).toBe(0)
      expect(last(heddle).history.prompts).toEqual([
        "alpha",
        expect.stringMatching(/^Describe this\.\n\n\[Attached image\/png: pixel\.png/),
      ])
    }),
  )

  it.scoped("is explained to the agent when there is no earlier context", () =>
    Effect.gen(function* () {
      const heddle = yield* withBuiltInAgent(small)
      const thread = yield* heddle.thread()
      heddle.replies(tooLong)
      expect((yield* thread.send("Describe this.", { attachments: [image] })).status).toBe("completed")

      expect(last(heddle).imageCount).toBe(0)
      expect(last(heddle).history.messages).toEqual([
        {
          role: "user",
          text: expect.stringMatching(/exceeded the model's size limit.*Describe this\..*pixel\.png/s),
        },
      ])
    }),
  )

  it.scoped("shrinks the request for a summary until it fits a window that nobody stated", () =>
    Effect.gen(function* () {
      const script = (request) => ({
        blocks: [say(request.kind === "compaction" ? "SUMMARY-OF [] END-SUMMARY" : "ok")],
      })
      const heddle = yield* withBuiltInAgent({ on: "openai", model: "m", window: 8000, overflows: true, script })
      const thread = yield* heddle.thread(["alpha", "x".repeat(400_000), "gamma"])

      expect(heddle.model.rejected.filter(({ request }) => request.kind === "compaction").length).toBeGreaterThan(1)
      expect(ofType(yield* thread.get, "compaction")).toMatchObject([{ overflow: true }, { overflow: true }])
    }),
  )

  it.scoped("fails as too large to compact if even the summary cannot fit, and leaves the context as it was", () =>
    Effect.gen(function* () {
      let refusing = false
      const heddle = yield* withBuiltInAgent({
        ...small,
        script: (request) => (refusing ? tooLong : directedByPrompt(request)),
      })
      const thread = yield* heddle.thread(["alpha"])
      refusing = true
      expect((yield* thread.send("beta")).error.message).toContain("too large to compact")

      refusing = false
      yield* thread.send("gamma")
      assertSameView(heddle.model.requests, (yield* thread.get).visibleTurnItems)
      expect(last(heddle).history.summarised).toBe(0)
    }),
  )

  it.scoped("does not loop when summaries work and requests never do", () =>
    Effect.gen(function* () {
      const script = (request) =>
        request.kind === "turn" && request.history.prompts.length > 1 ? tooLong : directedByPrompt(request)
      const heddle = yield* withBuiltInAgent({ ...small, script })
      const thread = yield* heddle.thread(["alpha"])
      expect((yield* thread.send("beta")).error.message).toContain("too large to compact")
      expect(kinds(heddle).slice(1)).toEqual(["turn", "compaction", "turn", "compaction", "turn"])
    }),
  )

  it.scoped("fails the run when automatic compaction is off", () =>
    Effect.gen(function* () {
      const heddle = yield* withBuiltInAgent({ ...small, compaction: { auto: false } })
      const thread = yield* heddle.thread(["alpha"])
      expect((yield* thread.send("!refuse too_long")).error._tag).toBe("ContextWindowExceeded")
      expect(kinds(heddle)).toEqual(["turn", "turn"])
    }),
  )

  it.scoped("counts as refused when the reply stops because the window is full", () =>
    Effect.gen(function* () {
      const heddle = yield* withBuiltInAgent()
      heddle.replies({ blocks: [say("half")], stop: "context_full" })
      const thread = yield* heddle.thread(["alpha"])
      expect(ofType(yield* thread.get, "compaction")).toMatchObject([{ overflow: true }])
      expect(kinds(heddle)).toEqual(["turn", "compaction", "turn"])
    }),
  )
})

describe("the hook", () => {
  const summaryPrompt = (heddle) => JSON.stringify(last(heddle).body)

  it.scoped("adds to the prompt, or replaces it", () =>
    Effect.gen(function* () {
      const changes = [{ add: "Mention the ticket." }, { replace: "One line only." }]
      const notices = []
      const hook = async (notice) => changes[notices.push(notice) - 1]
      const heddle = yield* withBuiltInAgent({ ...small, compaction: { hook } })
      const thread = yield* heddle.thread(["alpha", "beta"])

      yield* thread.compact
      expect(summaryPrompt(heddle)).toMatch(/Write a summary.*Mention the ticket\./)
      yield* thread.compact
      expect(summaryPrompt(heddle)).toContain("One line only.")
      expect(summaryPrompt(heddle)).not.toContain("Write a summary")
      expect(notices[0]).toMatchObject({ threadId: "source", trigger: "manual", overflow: false })
    }),
  )

  it.scoped.each(["hook", "call"])("leaves no summary after an interrupt during the %s", (moment) =>
    Effect.gen(function* () {
      const inHook = yield* Effect.makeLatch()
      let signal: AbortSignal
      const hang = (notice) => {
        signal = notice.signal
        inHook.unsafeOpen()
        return new Promise(() => {})
      }
      const heddle = yield* withBuiltInAgent({ ...small, compaction: moment === "hook" ? { hook: hang } : {} })
      const thread = yield* heddle.thread(["alpha", "beta"])
      if (moment === "call") heddle.replies({ blocks: [say("half a summary")], hold: true })
      yield* heddle.dispatch({ type: "compact", threadId: thread.id })
      yield* Effect.all([moment === "hook" ? inHook.await : heddle.model.held, thread.interrupt])

      const { runs, turnItems } = yield* thread.idle
      expect(runs[2].status).toBe("interrupted")
      expect(turnItems).toHaveLength(4)
      expect(signal?.aborted).toBe(moment === "hook" ? true : undefined)
      yield* thread.send("gamma")
      expect(last(heddle).history).toMatchObject({ summarised: 0, prompts: ["alpha", "beta", "gamma"] })
    }),
  )
})

it.scoped("prunes old tool output from the context only, on the run that did it, and a rollback brings it back", () =>
  Effect.gen(function* () {
    const heddle = yield* withBuiltInAgent()
    heddle.replies({ blocks: Array(9).fill(call("shell", { command: "seq 6000" })) })
    const thread = yield* heddle.thread(["alpha", "beta", "gamma"], fullAccess)

    const projection = yield* thread.get
    expect(noticesOf(projection)).toEqual(["pruned"])
    expect(ofType(projection, "notice")[0].runId).toBe(projection.runs[2].id)
    expect(toolOutputs(last(heddle)).map((output) => output === PRUNED_OUTPUT)).toEqual([
      ...Array(4).fill(true),
      ...Array(5).fill(false),
    ])
    expect(ofType(projection, "tool_call")[0].output).toContain("6000")

    yield* thread.rollback({ toRun: 1 })
    yield* thread.send("delta")
    expect(toolOutputs(last(heddle))).not.toContain(PRUNED_OUTPUT)
  }),
)
