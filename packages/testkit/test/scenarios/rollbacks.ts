import * as Effect from "effect/Effect"
import { expect } from "vitest"
import { both, claude, strategies, type TestScenario } from "./shared.ts"

export const rollbacks: ReadonlyArray<TestScenario> = [
  {
    name: "fork-then-source-rollback",
    title: "rolling the source back leaves a rewind pending there, and its fork as it was",
    agents: claude,
    run: (heddle) =>
      Effect.gen(function* () {
        const source = yield* heddle.thread(["alpha", "beta"])
        const fork = yield* source.fork({ atRun: 1 })
        yield* fork.send("gamma")
        const forkBefore = yield* fork.get
        yield* source.rollback({ toRun: 1 })

        const { runs, providerThreads } = yield* source.get
        expect(runs.map(({ status, outcome }) => [status, outcome])).toEqual([
          ["completed", "completed"],
          ["rolled_back", "completed"],
        ])
        const alphaReply = heddle
          .received()
          .find((frame) => frame.type === "assistant" && JSON.stringify(frame).includes("re: alpha"))
        expect(providerThreads).toMatchObject([{ nativeConversationHeadRef: { nativeId: alphaReply.uuid } }])
        expect(yield* fork.get).toEqual(forkBefore)
        expect(forkBefore.providerThreads).toMatchObject([{ nativeConversationHeadRef: null }])

        yield* source.send("delta")
        expect((yield* source.get).providerThreads).toMatchObject([{ nativeConversationHeadRef: null }])
      }),
  },
  {
    name: "rollback-in-fork",
    title: "a rollback within a fork keeps its native session, and the model forgets the turn",
    agents: claude,
    run: (heddle) =>
      Effect.gen(function* () {
        const source = yield* heddle.thread(["alpha"])
        const fork = yield* source.fork()
        yield* fork.send("first")
        yield* fork.send("second")
        const before = yield* fork.get
        yield* fork.rollback({ toRun: 1 })
        yield* fork.send("third")

        const after = yield* fork.get
        expect(after.providerThreads).toEqual(before.providerThreads)
        expect(after.contextTransfers).toEqual(before.contextTransfers)
        expect(yield* fork.prompts).toEqual(["alpha", "first", "third"])
        heddle.whenLive((requests) => expect(requests.at(-1).history.prompts).toEqual(["alpha", "first", "third"]))
      }),
  },
  {
    name: "undo-rollback",
    title: "a rollback can be undone, also after a restart and after a turn on the new branch",
    agents: both,
    run: (heddle) =>
      Effect.gen(function* () {
        const thread = yield* heddle.thread(["alpha", "beta"])
        yield* thread.rollback({ toRun: 1 })
        yield* thread.rollback({ toRun: 2 })
        yield* thread.send("gamma")
        expect((yield* thread.get).contextTransfers).toEqual([])

        yield* heddle.steps({ type: "restart" })
        yield* thread.rollback({ toRun: 1 })
        yield* thread.send("delta")
        expect(yield* thread.statuses).toEqual(["completed", "rolled_back", "rolled_back", "completed"])

        yield* thread.rollback({ toRun: 3 })
        yield* thread.send("epsilon")
        expect(yield* thread.prompts).toEqual(["alpha", "beta", "gamma", "epsilon"])
        expect(yield* thread.statuses).toEqual(["completed", "completed", "completed", "rolled_back", "completed"])
        expect(new Set(strategies(yield* thread.get))).toEqual(new Set(["native_fork"]))
      }),
  },
  {
    name: "rollback-into-inherited",
    title: "a fork rolls back into its inherited history, and forward again",
    agents: both,
    run: (heddle) =>
      Effect.gen(function* () {
        const source = yield* heddle.thread(["alpha", "beta"])
        const fork = yield* source.fork()
        yield* fork.send("gamma")

        yield* fork.rollback({ toRun: 1, of: source })
        expect((yield* fork.get).visibleTurnItems.map(({ item }) => item.type)).toEqual([
          "user_message",
          "assistant_message",
          "fork",
        ])
        yield* fork.send("delta")
        expect(yield* fork.prompts).toEqual(["alpha", "delta"])

        yield* fork.rollback({ toRun: 1 })
        yield* fork.send("epsilon")
        expect(yield* fork.prompts).toEqual(["alpha", "beta", "gamma", "epsilon"])
        expect(strategies(yield* fork.get)).toEqual(["native_fork", "native_fork"])
        expect(yield* source.statuses).toEqual(["completed", "completed"])
      }),
  },
]
