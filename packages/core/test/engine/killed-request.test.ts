import { describe, expect, it } from "@effect/vitest"
import { tokenUsage } from "@heddle/contracts"
import { drain } from "@heddle/testkit"
import * as Effect from "effect/Effect"
import { reply, startWorld, type World } from "./world.ts"

const threadId = "source"
const tokens = (count: number) => "word".repeat(count)
const call = { type: "tool_call", name: "sleep", input: {}, output: null } as const

const costAfterCrash = (heddle: World) =>
  Effect.all([drain, heddle.crash]).pipe(Effect.andThen(() => heddle.api["cost.get"]({ threadId })))

describe("a request that a kill cuts off", () => {
  it.scoped("is estimated once, from the context, the prompt and the saved text, and spends the budget", () =>
    Effect.gen(function* () {
      const heddle = yield* startWorld()
      heddle.puppet.quirks.picoUsdPerToken = 10n ** 9n
      const thread = yield* heddle.thread([], { budgetUsd: 1 })
      const first = yield* heddle.begin(thread, "alpha")
      yield* first.end(Effect.succeed({ outcome: "completed", position: "position-1", context: { used: 1000 } }))
      yield* thread.idle
      const { channel } = yield* heddle.begin(thread, tokens(200))
      yield* thread.post("queued")
      yield* Effect.all([channel.start("reply", reply("")), channel.delta("reply", tokens(30)), heddle.advance(2000)])

      const spent = { estimatedTokens: 1230, costUsd: 1.23, estimated: true, tokenUsage: { total: 0 } }
      expect((yield* costAfterCrash(heddle)).total).toMatchObject(spent)
      expect(yield* heddle.rowAtRest(threadId)).toMatchObject({
        pause: { reason: "budget" },
        lastRun: { outcome: "interrupted" },
      })
      expect((yield* costAfterCrash(heddle)).total).toMatchObject(spent)
    }),
  )

  it.scoped("is unpriced where the provider has no price, and that fails no run", () =>
    Effect.gen(function* () {
      const heddle = yield* startWorld()
      yield* heddle.begin(yield* heddle.thread([], { budgetUsd: 1 }), tokens(50))
      expect((yield* costAfterCrash(heddle)).total).toMatchObject({ unpricedTokens: 50, costUsd: null })
      expect(yield* heddle.rowAtRest(threadId)).toMatchObject({ lastRun: { outcome: "interrupted" } })
    }),
  )

  it.scoped("does not keep Heddle from starting if its driver has a fault", () =>
    Effect.gen(function* () {
      const heddle = yield* startWorld()
      yield* heddle.begin(yield* heddle.thread(), tokens(50))
      // A number cannot be multiplied with a bigint, so its price throws.
      heddle.puppet.quirks.picoUsdPerToken = 1
      yield* Effect.all([drain, heddle.crash])
      expect(yield* heddle.rowAtRest(threadId)).toMatchObject({ lastRun: { outcome: "interrupted" } })
    }),
  )

  it.scoped("follows a call that has ended", () =>
    Effect.gen(function* () {
      const heddle = yield* startWorld()
      const { channel } = yield* heddle.begin(yield* heddle.thread(), tokens(50))
      yield* channel.finish("call", { ...call, output: tokens(100) })
      expect((yield* costAfterCrash(heddle)).total.estimatedTokens).toBeGreaterThan(150)
    }),
  )

  it.scoped.each(["a call", "the user", "its checkpoint"] as const)(
    "is not assumed of a run that waits for %s",
    (what) =>
      Effect.gen(function* () {
        const heddle = yield* startWorld()
        const { channel } = yield* heddle.begin(yield* heddle.thread(), "alpha")
        if (what === "a call") yield* channel.start("call", call)
        else if (what === "the user") {
          yield* Effect.fork(channel.ask({ kind: "command", command: "rm a" }))
          yield* heddle.steps({ type: "await_run_status", threadId, ordinal: 1, status: "waiting" })
        } else {
          yield* channel.finish("reply", reply("done"))
          yield* channel.usage({ model: "m", usage: tokenUsage({ input: 9 }) })
        }
        expect((yield* costAfterCrash(heddle)).total).not.toHaveProperty("estimatedTokens")
      }),
  )

  it.scoped("is left out where it is free, as on echo", () =>
    Effect.gen(function* () {
      const heddle = yield* startWorld()
      heddle.puppet.quirks.picoUsdPerToken = 0n
      yield* heddle.begin(yield* heddle.thread(), "alpha")
      expect((yield* costAfterCrash(heddle)).total).toMatchObject({ costUsd: 0, unpricedTokens: 0, estimated: false })
    }),
  )
})
