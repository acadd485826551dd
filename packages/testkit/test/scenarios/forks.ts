import { runIdFor } from "@heddle/contracts"
import * as Effect from "effect/Effect"
import { expect } from "vitest"
import { both, claude, codex, strategies, type TestScenario } from "./shared.ts"

export const forks: ReadonlyArray<TestScenario> = [
  {
    name: "fork-latest",
    title: "a fork is idle until its first message, which resolves its transfer natively",
    agents: claude,
    run: (heddle) =>
      Effect.gen(function* () {
        const source = yield* heddle.thread(["alpha"])
        const framesBefore = heddle.framesSent()
        const fork = yield* source.fork()

        const fresh = yield* fork.get
        expect(fresh.thread.status).toBe("idle")
        expect(fresh.providerThreads).toEqual([])
        expect(fresh.contextTransfers).toMatchObject([{ type: "fork", status: "pending", resolution: null }])
        yield* heddle.steps({ type: "advance_clock", ms: 1000 })
        expect(heddle.framesSent()).toBe(framesBefore)

        yield* fork.send("beta")
        const { providerThreads, providerTurns } = yield* source.get
        const resolved = yield* fork.get
        expect(resolved.providerThreads).toMatchObject([{ forkedFrom: { providerThreadId: providerThreads[0].id } }])
        const { nativeId } = resolved.providerThreads[0].nativeThreadRef
        expect(nativeId).not.toBe(providerThreads[0].nativeThreadRef.nativeId)
        expect(heddle.received()).toContainEqual(expect.objectContaining({ sessionId: nativeId }))
        expect(providerTurns[0].tokenUsage).toEqual({
          input: 110,
          output: 5,
          reasoning: 0,
          cacheRead: 20,
          cacheWrite: 0,
          total: 135,
        })
        expect(resolved.contextTransfers).toMatchObject([
          {
            sourceThreadId: source.id,
            targetThreadId: fork.id,
            status: "consumed",
            resolution: { strategy: "native_fork" },
            sourceTokenUsage: providerTurns[0].tokenUsage,
          },
        ])
      }),
  },
  {
    name: "fork-earlier",
    title: "a fork at an earlier run holds nothing after it",
    agents: codex,
    run: (heddle) =>
      Effect.gen(function* () {
        const source = yield* heddle.thread(["alpha", "beta"])
        const fork = yield* source.fork({ atRun: 1 })
        yield* fork.send("gamma")

        const { visibleTurnItems } = yield* fork.get
        expect(visibleTurnItems).toMatchObject([
          {
            position: 0,
            visibility: "inherited",
            sourceThreadId: source.id,
            item: { type: "user_message", text: "alpha", inputIntent: "turn_start" },
          },
          {
            position: 1,
            visibility: "inherited",
            sourceThreadId: source.id,
            item: { type: "assistant_message", text: "re: alpha" },
          },
          { position: 2, visibility: "synthetic", item: { type: "fork" } },
          { position: 3, visibility: "local", sourceThreadId: fork.id, item: { type: "user_message", text: "gamma" } },
          {
            position: 4,
            visibility: "local",
            sourceThreadId: fork.id,
            item: { type: "assistant_message", text: "re: gamma" },
          },
        ])
        heddle.whenLive((requests) => expect(JSON.stringify(requests.at(-1).body)).not.toMatch(/"(re: )?beta"/))

        const { threads } = yield* heddle.api["shell.get"]({})
        expect(threads[0]).toMatchObject({
          id: fork.id,
          visibleItemCount: 5,
          lineage: { parentThreadId: source.id, rootThreadId: source.id, relationshipToParent: "fork" },
          forkedFrom: { type: "run", threadId: source.id, runId: runIdFor(source.id, 1) },
        })
      }),
  },
  {
    name: "fork-of-fork",
    title: "a fork of a fork holds both inheritances",
    agents: both,
    run: (heddle) =>
      Effect.gen(function* () {
        const source = yield* heddle.thread(["alpha", "beta"])
        const child = yield* source.fork({ atRun: 1, id: "child" })
        yield* child.send("gamma")
        yield* child.send("delta")
        const grandchild = yield* child.fork({ atRun: 1, id: "grandchild" })
        yield* grandchild.send("epsilon")

        const projection = yield* grandchild.get
        expect(yield* grandchild.prompts).toEqual(["alpha", "gamma", "epsilon"])
        expect(projection.visibleTurnItems.map(({ visibility }) => visibility).join(" ")).toBe(
          "inherited inherited synthetic inherited inherited synthetic local local",
        )
        expect(projection.thread.lineage).toMatchObject({ parentThreadId: "child", rootThreadId: source.id })
        expect(strategies(projection)).toEqual(["native_fork"])

        const cousin = yield* child.fork({ atRun: 1, of: source, id: "cousin" })
        yield* cousin.send("zeta")
        expect(yield* cousin.prompts).toEqual(["alpha", "zeta"])
        expect(strategies(yield* cousin.get)).toEqual(["native_fork"])
      }),
  },
  {
    name: "source-rolls-back-before-fork-starts",
    title: "a fork keeps its base when the source rolls back past it before the fork's first message",
    agents: both,
    run: (heddle) =>
      Effect.gen(function* () {
        const source = yield* heddle.thread(["alpha", "beta"])
        const fork = yield* source.fork()
        yield* source.rollback({ toRun: 1 })
        yield* source.send("gamma")
        yield* fork.send("delta")

        expect(yield* source.prompts).toEqual(["alpha", "gamma"])
        expect(yield* fork.prompts).toEqual(["alpha", "beta", "delta"])
        expect(strategies(yield* fork.get)).toEqual(["native_fork"])
      }),
  },
  {
    name: "fork-while-source-runs",
    title: "a fork of a busy thread starts from its last ended run",
    agents: both,
    run: (heddle) =>
      Effect.gen(function* () {
        const source = yield* heddle.thread(["alpha"])
        yield* source.post("!hold beta")
        yield* heddle.steps({
          type: "await_item",
          threadId: source.id,
          itemType: "assistant_message",
          text: "re: !hold beta",
        })
        const fork = yield* source.fork()
        yield* fork.send("gamma")
        yield* heddle.steps({ type: "release_model" }, { type: "await_thread_idle", threadId: source.id })

        expect(yield* fork.prompts).toEqual(["alpha", "gamma"])
        expect(strategies(yield* fork.get)).toEqual(["native_fork"])
        expect(yield* source.statuses).toEqual(["completed", "completed"])
      }),
  },
]
