import { directedByPrompt } from "@heddle/testkit"
import * as Effect from "effect/Effect"
import { expect } from "vitest"
import { both, itemsOf, strategies, type TestScenario, typesOf } from "./shared.ts"

export const compactions: ReadonlyArray<TestScenario> = [
  {
    name: "compact-restart-continue",
    title: "a compaction hides no item, and survives a restart",
    agents: both,
    run: (heddle) =>
      Effect.gen(function* () {
        const thread = yield* heddle.thread(["alpha", "beta"])
        const compaction = yield* thread.compact
        expect(compaction).toMatchObject({ kind: "compaction", status: "completed", checkpointId: expect.any(String) })
        expect(compaction.tokenUsage.total).toBeGreaterThan(0)
        expect(itemsOf(yield* thread.get, compaction.id)).toMatchObject([
          { type: "compaction", trigger: "manual", status: "completed" },
        ])

        yield* heddle.steps({ type: "restart" })
        yield* thread.send("gamma")
        expect(yield* thread.prompts).toEqual(["alpha", "beta", "gamma"])
        expect((yield* thread.get).contextTransfers).toEqual([])
        heddle.whenLive((requests) => expect(requests.at(-1).history.summarised).toBe(2))
      }),
  },
  {
    name: "before-compaction",
    title: "a fork and a rollback to before a compaction get the original history back",
    agents: both,
    run: (heddle) =>
      Effect.gen(function* () {
        const thread = yield* heddle.thread(["alpha", "beta"])
        yield* thread.compact
        yield* thread.send("gamma")
        const summarised = (count: number) =>
          heddle.whenLive((requests) => expect(requests.at(-1).history.summarised).toBe(count))

        const before = yield* thread.fork({ atRun: 2, id: "before" })
        yield* before.send("delta")
        summarised(0)
        const at = yield* thread.fork({ atRun: 3, id: "at" })
        yield* at.send("epsilon")
        summarised(2)

        yield* thread.rollback({ toRun: 2 })
        expect((yield* thread.get).providerThreads).toMatchObject([{ nativeConversationHeadRef: null }])
        yield* thread.send("zeta")
        summarised(0)
        expect(yield* thread.statuses).toEqual(["completed", "completed", "rolled_back", "rolled_back", "completed"])
        for (const each of [before, at, thread]) expect(strategies(yield* each.get)).toEqual(["native_fork"])
      }),
  },
  {
    name: "queued-during-compaction",
    title: "messages that arrive during a compaction are delivered after it, in order",
    agents: both,
    script: (request) => ({ ...directedByPrompt(request), hold: request.kind === "compaction" }),
    run: (heddle) =>
      Effect.gen(function* () {
        const thread = yield* heddle.thread(["alpha", "beta"])
        const threadId = thread.id
        yield* heddle.steps(
          { type: "dispatch", command: { type: "compact", threadId } },
          { type: "await_model_held" },
          { type: "dispatch", command: { type: "message.dispatch", threadId, text: "gamma" } },
          { type: "dispatch", command: { type: "message.dispatch", threadId, text: "delta" } },
        )
        expect((yield* heddle.api["thread.runs"]({ threadId, limit: 3 })).runs).toMatchObject([
          { kind: "compaction", status: "running" },
          { status: "queued", text: "gamma" },
          { status: "queued", text: "delta" },
        ])

        yield* heddle.steps({ type: "release_model" })
        const projection = yield* Effect.tap(thread.idle, heddle.afterTurn)
        expect(projection.runs.map(({ status }) => status)).toEqual(Array(5).fill("completed"))
        expect(projection.turnItems.slice(4)).toMatchObject([
          { type: "compaction" },
          { text: "gamma", inputIntent: "queued_turn" },
          { text: "re: gamma" },
          { text: "delta", inputIntent: "queued_turn" },
          { text: "re: delta" },
        ])
      }),
  },
  {
    name: "automatic-compaction",
    title: "an automatic compaction shows as an item, and a rollback undoes it",
    agents: both,
    run: (heddle) =>
      Effect.gen(function* () {
        const thread = yield* heddle.thread(["alpha", "!tokens 990000"])
        const run = yield* thread.send("beta")
        const projection = yield* thread.get
        expect(typesOf(projection, run.id)).toEqual(["user_message", "compaction", "assistant_message"])
        expect(itemsOf(projection, run.id)[1]).toMatchObject({ trigger: "auto", status: "completed" })

        yield* thread.rollback({ toRun: 1 })
        yield* thread.send("gamma")
        expect(strategies(yield* thread.get)).toEqual(["native_fork"])
      }),
  },
]
