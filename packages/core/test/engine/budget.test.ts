import { describe, expect, it } from "@effect/vitest"
import { tokenUsage } from "@heddle/contracts"
import { drain, type PuppetTurn } from "@heddle/testkit"
import * as Effect from "effect/Effect"
import { onEcho, onPuppet, startWorld } from "./world.ts"

const threadId = "source"
const usage = tokenUsage({ input: 100 })
const exceeded = { outcome: "failed", error: { _tag: "BudgetExceeded" } }

const spend = ({ channel }: PuppetTurn, usd: number, isLast = false) =>
  channel.usage({ model: "m", usage, cost: { picoUsd: BigInt(usd * 1e12), estimated: false }, isLast })

/** "alpha" is running under a budget of $2, and "beta" waits behind it. */
const withBudget = Effect.gen(function* () {
  const heddle = yield* startWorld()
  const thread = yield* heddle.thread([], { budgetUsd: 2 })
  const alpha = yield* heddle.begin(thread, "alpha")
  yield* thread.post("beta")
  const setBudget = (budgetUsd: number) => heddle.dispatch({ type: "thread.update", threadId, budgetUsd })
  const askedToStop = Effect.gen(function* () {
    yield* drain
    expect(yield* heddle.log, "The run was not asked to stop").toContain("run.interrupt_requested")
    yield* alpha.channel.interrupted
  })
  const stopWhenAsked = Effect.zipRight(
    askedToStop,
    alpha.end(Effect.succeed({ outcome: "interrupted", position: null })),
  )
  return { heddle, thread, alpha, setBudget, askedToStop, stopWhenAsked, row: heddle.rowAtRest(threadId) }
})

describe("a budget", () => {
  it.scoped("stops the run at the report that spends it, and keeps the queue until it is raised", () =>
    Effect.gen(function* () {
      const { heddle, thread, alpha, setBudget, stopWhenAsked, row } = yield* withBudget
      yield* spend(alpha, 1)
      expect(yield* heddle.log).not.toContain("run.interrupt_requested")
      yield* Effect.zipRight(spend(alpha, 1), stopWhenAsked)
      expect(yield* row).toMatchObject({ status: "paused", pause: { reason: "budget" }, lastRun: exceeded })

      const resume = heddle.dispatch({ type: "queue.resume", threadId })
      yield* heddle.refuses(resume, "InvalidRequest", "budgetUsd")
      yield* thread.post("gamma")
      expect(yield* row).toMatchObject({ status: "paused", queuedRunCount: 2 })
      yield* Effect.zipRight(setBudget(3), resume)
      expect((yield* heddle.puppet.nextTurn).prompt.text).toBe("beta")
    }),
  )

  it.scoped("holds from the moment that it is lowered, through a crash too", () =>
    Effect.gen(function* () {
      const { heddle, alpha, setBudget, askedToStop, row } = yield* withBudget
      yield* Effect.all([spend(alpha, 1), setBudget(1), askedToStop, heddle.crash])
      expect(yield* row).toMatchObject({ status: "paused", lastRun: exceeded })
    }),
  )

  it.scoped("lets a turn complete whose last request spends it, and starts no other", () =>
    Effect.gen(function* () {
      const { heddle, alpha, row } = yield* withBudget
      yield* Effect.zipRight(spend(alpha, 3, true), alpha.complete)
      expect(yield* row).toMatchObject({ status: "paused", lastRun: { outcome: "completed" } })
      expect(yield* heddle.log).not.toContain("run.interrupt_requested")
    }),
  )

  it.scoped("stops a turn that goes on after what was to be its last request", () =>
    Effect.gen(function* () {
      const { alpha, stopWhenAsked, row } = yield* withBudget
      yield* Effect.all([spend(alpha, 3, true), spend(alpha, 1, true), stopWhenAsked])
      expect((yield* row).lastRun).toMatchObject(exceeded)
    }),
  )

  it.scoped("fails a run whose usage has no price, even if it finishes", () =>
    Effect.gen(function* () {
      const { alpha, askedToStop, row } = yield* withBudget
      yield* Effect.all([alpha.channel.usage({ model: "m", usage }), askedToStop, alpha.complete])
      expect(yield* row).toMatchObject({ status: "paused", lastRun: exceeded })
      expect((yield* row).lastRun?.error?.message).toMatch(/model "m" has no price.*"price"/)
    }),
  )
})

describe("a budget that the provider cannot keep", () => {
  it.scoped("is refused by every command that would lead to it", () =>
    Effect.gen(function* () {
      const heddle = yield* startWorld()
      const { dispatch, refuses } = heddle
      heddle.puppet.quirks.budgetRefusal = "It has no price. Set one."
      const create = { type: "thread.create", threadId: "new", budgetUsd: 1, ...onPuppet } as const
      yield* refuses(dispatch(create), "NotSupported", "budgetUsd")

      yield* heddle.begin(yield* heddle.thread([], { threadId: "plain" }), "alpha")
      const update = { type: "thread.update", threadId: "plain", budgetUsd: 1 } as const
      yield* refuses(dispatch(update), "NotSupported", "budgetUsd")
      yield* refuses(dispatch({ ...update, ...onEcho }), "NotSupported", "budgetUsd")

      yield* heddle.thread([], { budgetUsd: 1, ...onEcho })
      for (const command of [
        { type: "thread.update", threadId },
        { type: "message.dispatch", threadId, text: "alpha" },
        { type: "thread.fork", sourceThreadId: threadId, targetThreadId: "fork" },
      ] as const) {
        yield* refuses(dispatch({ ...command, ...onPuppet }), "NotSupported", "modelSelection")
      }
      yield* dispatch({ type: "thread.update", threadId, clear: ["budgetUsd"], ...onPuppet })
    }),
  )

  it.scoped("fails the run before a session opens, if the config has changed since", () =>
    Effect.gen(function* () {
      const heddle = yield* startWorld()
      const thread = yield* heddle.thread([], { budgetUsd: 1 })
      heddle.puppet.quirks.budgetRefusal = "It has no price. Set one."

      yield* thread.post("alpha")
      expect((yield* heddle.rowAtRest(threadId)).lastRun).toMatchObject(exceeded)
      expect(heddle.puppet.opened).toEqual([])
    }),
  )
})
