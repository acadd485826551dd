import { describe, expect, it } from "@effect/vitest"
import { withBuiltInAgent } from "@heddle/testkit"
import * as Effect from "effect/Effect"
import { call, fullAccess, image, on, say, TRANSPORTS } from "./world.ts"

const priced = { model: "m", models: { m: { price: { input: 3, output: 15 } } } }
const spending = (input: number, output = 0, blocks = [say("ok")]) => ({ blocks, usage: { input, output } })
const tool = [call("shell", { command: "true" })]

it.scoped.each(TRANSPORTS)("counts cached tokens once, and prices a run exactly, on %s", (transport) =>
  Effect.gen(function* () {
    const heddle = yield* withBuiltInAgent({ on: transport, ...priced })
    heddle.replies(spending(1_000_000, 100_000), {
      blocks: [say("ok")],
      usage: { input: 500, cacheRead: 200, cacheWrite: 300, output: 7 },
    })
    const { runs } = yield* (yield* heddle.thread(["alpha", "beta"])).get

    expect(runs[0]).toMatchObject({ costUsd: 4.5, costEstimated: false, servingModel: "m" })
    expect(runs[1].tokenUsage).toEqual({
      input: 500,
      cacheRead: 200,
      cacheWrite: 300,
      output: 7,
      reasoning: 0,
      total: 1007,
    })
  }),
)

it.scoped("prices each request of a run, and each iteration of a compaction, by itself", () =>
  Effect.gen(function* () {
    const heddle = yield* withBuiltInAgent({ model: "claude-haiku-5-5" })
    heddle.replies(spending(60_000, 0, tool), spending(60_000), spending(120_000))
    const thread = yield* heddle.thread(["two requests", "one request"], fullAccess)
    heddle.replies({
      blocks: [say("summary")],
      iterations: Array(2).fill({ type: "compaction", input: 60_000, output: 0 }),
    })
    yield* thread.compact

    expect((yield* thread.get).runs.map(({ costUsd }) => costUsd)).toEqual([0.012, 0.06, 0.012])
  }),
)

it.scoped("takes the price from the model that served, and leaves an unknown one unpriced", () =>
  Effect.gen(function* () {
    const heddle = yield* withBuiltInAgent({ model: "claude-fable-5" })
    heddle.replies(
      { ...spending(100_000), model: "claude-opus-5" },
      { ...spending(100_000), model: "claude-mystery-9" },
    )
    const known = yield* heddle.thread(["alpha"])
    const unknown = yield* heddle.thread(["alpha"], { threadId: "unknown" })

    expect((yield* known.get).runs).toMatchObject([{ servingModel: "claude-opus-5", costUsd: 0.5 }])
    expect(yield* unknown.get).toMatchObject({
      thread: { costUsd: null },
      runs: [{ servingModel: "claude-mystery-9", costUsd: null }],
    })
  }),
)

it.scoped("adds up by thread, model and day, and no compaction, rollback or restart lowers the sum", () =>
  Effect.gen(function* () {
    const heddle = yield* withBuiltInAgent({ on: "openai", ...priced })
    heddle.replies(spending(100_000), spending(100_000), spending(100_000), spending(100_000), spending(50))
    const source = yield* heddle.thread(["alpha", "beta"])
    yield* source.compact
    const fork = yield* source.fork({ id: "fork" })
    yield* source.rollback({ toRun: 0 })
    yield* heddle.steps({ type: "advance_clock", ms: 86_400_000 }, { type: "restart" })
    yield* fork.send("gamma")
    yield* fork.send("delta", on("openai", "other"))

    expect((yield* source.get).thread.costUsd).toBe(0.9)
    expect(yield* heddle.api["cost.get"]({})).toMatchObject({
      total: { costUsd: 1.2, unpricedTokens: 50, tokenUsage: { input: 400_050 } },
      byThread: [
        { key: "fork", costUsd: 0.3 },
        { key: "source", costUsd: 0.9 },
      ],
      byModel: [
        { key: "m", costUsd: 1.2 },
        { key: "other", costUsd: null },
      ],
      byDay: [
        { key: "1970-01-01", costUsd: 0.9 },
        { key: "1970-01-02", costUsd: 0.3 },
      ],
    })
    expect((yield* heddle.api["cost.get"]({ threadId: "source" })).byThread).toMatchObject([{ key: "source" }])
    expect((yield* heddle.api["cost.get"]({ since: "1970-01-02" })).total.costUsd).toBe(0.3)
  }),
)

describe("a budget", () => {
  it.scoped("stops the agent before its next request, until it is raised", () =>
    Effect.gen(function* () {
      const heddle = yield* withBuiltInAgent(priced)
      const thread = yield* heddle.thread([], { ...fullAccess, budgetUsd: 0.6 })
      heddle.replies(spending(100_000, 0, tool), spending(100_000, 0, tool))

      expect(yield* thread.send("alpha")).toMatchObject({ costUsd: 0.6, error: { _tag: "BudgetExceeded" } })
      expect((yield* thread.send("beta")).error._tag).toBe("BudgetExceeded")
      expect((yield* thread.send("on any provider", on("echo"))).error._tag).toBe("BudgetExceeded")
      expect(heddle.model.requests).toHaveLength(2)

      yield* heddle.dispatch({ type: "thread.update", threadId: thread.id, budgetUsd: 1 })
      expect((yield* thread.send("gamma", on("direct"))).status).toBe("completed")
    }),
  )

  it.scoped("stops once a model with no price has answered in place of the priced one", () =>
    Effect.gen(function* () {
      const heddle = yield* withBuiltInAgent({ on: "openai", ...priced })
      const thread = yield* heddle.thread([], { ...fullAccess, budgetUsd: 5 })
      heddle.replies({ ...spending(1_000_000, 0, tool), model: "stand-in" })
      expect((yield* thread.send("alpha")).error?.message).toContain('"stand-in" has no price')
      expect(heddle.model.requests).toHaveLength(1)
    }),
  )

  it.scoped("counts an estimate where the server counts nothing, or the reply was cut off before its count", () =>
    Effect.gen(function* () {
      const heddle = yield* withBuiltInAgent({ on: "openai", ...priced })
      heddle.replies(spending(0))
      const thread = yield* heddle.thread(["x".repeat(400_000)])
      yield* thread.post("!hold beta")
      yield* heddle.steps({ type: "await_item", threadId: thread.id, itemType: "assistant_message" })
      yield* thread.interrupt

      const estimate = { costUsd: expect.closeTo(0.3, 2), costEstimated: true, tokenUsage: { total: 0 } }
      expect((yield* thread.idle).runs).toMatchObject([estimate, estimate])
    }),
  )

  it.scoped("does not let an unpriced model run as if it were free", () =>
    Effect.gen(function* () {
      const heddle = yield* withBuiltInAgent({ on: "openai", model: "m" })
      const refusal = yield* Effect.flip(heddle.thread([], { budgetUsd: 5 }))
      expect(refusal).toMatchObject({
        _tag: "NotSupported",
        message: expect.stringMatching(/"m" has no price.*"price"/),
      })
    }),
  )
})

describe("thread.context", () => {
  it.scoped("lists what the next request holds", () =>
    Effect.gen(function* () {
      const heddle = yield* withBuiltInAgent()
      const thread = yield* heddle.thread(["alpha", "!shell echo hi"], fullAccess)
      yield* heddle.dispatch({ type: "compact", threadId: thread.id, strategy: "local" })
      yield* thread.send("!think look", { attachments: [image] })

      const context = yield* heddle.api["thread.context"]({ threadId: thread.id })
      expect(context).toMatchObject({ source: "request", model: "claude-sonnet-5-5", usable: 968_000 })
      expect(context.parts.map(({ kind }) => kind).join(" ")).toBe(
        "system tools summary user tool_call tool_result assistant user image reasoning assistant",
      )
      expect(context.parts[3]).toEqual({ kind: "user", position: 2, tokens: 4, preview: "!shell echo hi" })
    }),
  )

  it.scoped("estimates an agent program's from the thread, since its last compaction", () =>
    Effect.gen(function* () {
      const heddle = yield* withBuiltInAgent()
      const thread = yield* heddle.thread(["alpha"], on("echo"))
      yield* thread.compact
      yield* thread.send("beta")

      expect(yield* heddle.api["thread.context"]({ threadId: thread.id })).toMatchObject({
        source: "thread",
        usable: null,
        estimated: true,
        parts: [{ kind: "summary" }, { kind: "user", preview: "beta" }, { kind: "assistant" }],
      })
    }),
  )
})
