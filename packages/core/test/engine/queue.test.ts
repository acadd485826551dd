import { describe, expect, it } from "@effect/vitest"
import * as Effect from "effect/Effect"
import { ProviderFailed } from "../../src/provider/errors.ts"
import { onEcho, startWorld } from "./world.ts"

/** "alpha" is running, and "beta" and "gamma" wait behind it. */
const withQueue = (options?: Parameters<typeof startWorld>[0]) =>
  Effect.gen(function* () {
    const heddle = yield* startWorld(options)
    const thread = yield* heddle.thread()
    const alpha = yield* heddle.begin(thread, "alpha")
    yield* thread.post("beta")
    yield* thread.post("gamma")
    const completeNext = Effect.tap(heddle.puppet.nextTurn, (turn) => turn.complete)
    return { heddle, thread, alpha, completeNext }
  })

describe("the queue", () => {
  it.scoped("shows waiting messages as runs with text, and not yet as items", () =>
    Effect.gen(function* () {
      const { heddle, thread } = yield* withQueue()
      const { runs } = yield* heddle.api["thread.runs"]({ threadId: thread.id })

      expect(runs.map(({ status, text }) => [status, text])).toEqual([
        ["running", undefined],
        ["queued", "beta"],
        ["queued", "gamma"],
      ])
      expect(yield* thread.prompts).toEqual(["alpha"])
    }),
  )

  it.scoped("runs messages in order of arrival, however closely they arrive", () =>
    Effect.gen(function* () {
      const heddle = yield* startWorld()
      const thread = yield* heddle.thread([], onEcho)
      const texts = Array.from({ length: 12 }, (_, index) => `message ${index}`)
      yield* Effect.forEach(texts, (text) => thread.post(text), { concurrency: "unbounded" })
      yield* thread.idle

      expect(yield* thread.prompts).toEqual(texts)
    }),
  )

  it.scoped("never gives a cancelled message to the model", () =>
    Effect.gen(function* () {
      const { heddle, thread, alpha, completeNext } = yield* withQueue()
      yield* heddle.dispatch({ type: "run.interrupt", threadId: thread.id, runId: "source:run:2" })
      yield* alpha.complete

      expect(yield* completeNext).toMatchObject({ prompt: { text: "gamma" }, history: ["alpha"] })
      expect((yield* thread.idle).runs[1]).toMatchObject({ status: "cancelled", text: "beta", checkpointId: null })
    }),
  )

  it.scoped("goes on after a run that failed, and after one that was interrupted", () =>
    Effect.gen(function* () {
      const { heddle, thread, alpha, completeNext } = yield* withQueue()
      yield* alpha.end(new ProviderFailed({ message: "The server had an error." }))
      const beta = yield* heddle.puppet.nextTurn
      yield* thread.interrupt
      yield* beta.channel.interrupted
      yield* beta.end(Effect.succeed({ outcome: "interrupted", position: null }))

      expect((yield* completeNext).history).toEqual(["alpha", "beta"])
      yield* thread.idle
      expect(yield* thread.statuses).toEqual(["failed", "interrupted", "completed"])
    }),
  )

  it.scoped("changes the model from the message that names it, and for those after", () =>
    Effect.gen(function* () {
      const { thread, alpha, completeNext } = yield* withQueue()
      yield* thread.post("delta", {
        modelSelection: { instanceId: "puppet", model: "big", options: { effort: "high" } },
      })
      yield* thread.post("epsilon")
      yield* alpha.complete
      const turns = yield* Effect.replicateEffect(completeNext, 4)

      expect(turns.map(({ settings }) => [settings.model, settings.effort])).toEqual([
        [null, null],
        [null, null],
        ["big", "high"],
        ["big", "high"],
      ])
    }),
  )

  it.scoped("holds messages that arrive during a compaction, and delivers them in order", () =>
    Effect.gen(function* () {
      const { heddle, thread, alpha, completeNext } = yield* withQueue()
      yield* heddle.dispatch({ type: "compact", threadId: thread.id })
      yield* Effect.all([alpha.complete, completeNext, completeNext])
      const compaction = yield* heddle.puppet.nextTurn
      yield* thread.post("delta")
      yield* thread.post("epsilon")

      expect((yield* thread.statuses).slice(3)).toEqual(["running", "queued", "queued"])
      yield* Effect.zipRight(compaction.complete, completeNext)
      expect((yield* completeNext).history).toEqual(["alpha", "beta", "gamma", "compact", "delta"])
    }),
  )

  it.scoped.each(["restart", "crash"] as const)(
    "goes on in order after a %s, and does not run the cut turn again",
    (how) =>
      Effect.gen(function* () {
        const { heddle, thread, alpha, completeNext } = yield* withQueue()
        yield* alpha.end(Effect.as(alpha.channel.interrupted, { outcome: "interrupted", position: null }))
        yield* heddle[how]

        expect((yield* completeNext).prompt.text).toBe("beta")
        expect(yield* completeNext).toMatchObject({ prompt: { text: "gamma" }, history: ["alpha", "beta"] })
        yield* thread.idle
        expect(yield* thread.statuses).toEqual(["interrupted", "completed", "completed"])
      }),
  )

  it.scoped("waits for the next message when queues are not resumed", () =>
    Effect.gen(function* () {
      const { heddle, thread, completeNext } = yield* withQueue({ resumeQueues: false })
      yield* heddle.crash

      expect(yield* thread.statuses).toEqual(["interrupted", "queued", "queued"])
      yield* thread.post("delta")
      const turns = yield* Effect.replicateEffect(completeNext, 3)
      expect(turns.map(({ prompt }) => prompt.text)).toEqual(["beta", "gamma", "delta"])
    }),
  )
})
