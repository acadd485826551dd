import { describe, expect, it } from "@effect/vitest"
import * as Effect from "effect/Effect"
import { ProviderFailed, ProviderNotLoggedIn, ProviderRateLimited } from "../../src/provider/errors.ts"
import { startWorld } from "./world.ts"

const HOUR_MS = 3_600_000
const threadId = "source"
const resume = { type: "queue.resume", threadId } as const
const pause = { type: "run.interrupt", threadId, pauseQueue: true } as const
const stopped = Effect.succeed({ outcome: "interrupted", position: null } as const)

const limited = (resetsAt?: Date) => new ProviderRateLimited({ message: "Too many requests", resetsAt })

/** "alpha" is running, and "beta" and "gamma" wait behind it. */
const withQueue = (options?: Parameters<typeof startWorld>[0]) =>
  Effect.gen(function* () {
    const heddle = yield* startWorld(options)
    const thread = yield* heddle.thread()
    const alpha = yield* heddle.begin(thread, "alpha")
    yield* Effect.all([thread.post("beta"), thread.post("gamma")])
    const row = heddle.rowAtRest(threadId)
    const completeNext = Effect.flatMap(heddle.puppet.nextTurn, (turn) => Effect.as(turn.complete, turn.prompt.text))
    return { heddle, thread, alpha, row, completeNext }
  })

/** The limit that "alpha" met resets after an hour. */
const withPause = (options?: Parameters<typeof startWorld>[0]) =>
  Effect.tap(withQueue(options), ({ alpha, row }) => Effect.zipRight(alpha.end(limited(new Date(HOUR_MS))), row))

describe("a queue pauses", () => {
  it.scoped.each([
    ["rate_limit", limited()],
    ["login", new ProviderNotLoggedIn({ message: "Log in." })],
  ] as const)("for a %s, until it is resumed", ([reason, error]) =>
    Effect.gen(function* () {
      const { heddle, alpha, row, completeNext } = yield* withQueue()
      yield* alpha.end(error)

      const lastRun = { id: "source:run:1", outcome: "failed", error: { _tag: error._tag, message: error.message } }
      expect(yield* row).toMatchObject({ status: "paused", queuedRunCount: 2, pause: { reason }, lastRun })
      yield* heddle.dispatch(resume)
      expect(yield* Effect.replicateEffect(completeNext, 2)).toEqual(["beta", "gamma"])
      expect(yield* row).toMatchObject({ status: "idle", lastRun: { id: "source:run:3", outcome: "completed" } })
    }),
  )

  it.scoped("for no other failure, and not when it is empty", () =>
    Effect.gen(function* () {
      const { heddle, alpha, row, completeNext } = yield* withQueue()
      yield* alpha.end(new ProviderFailed({ message: "Oops." }))
      yield* completeNext
      yield* (yield* heddle.puppet.nextTurn).end(limited())

      expect(yield* row).toMatchObject({ status: "idle", lastRun: { error: { _tag: "ProviderRateLimited" } } })
      expect(yield* row).not.toHaveProperty("pause")
    }),
  )

  it.scoped.each([stopped, limited(new Date(1000))])("on request, which no reset undoes (%#)", (end) =>
    Effect.gen(function* () {
      const { heddle, alpha, row } = yield* withQueue()
      yield* heddle.dispatch(pause)
      yield* Effect.zipRight(alpha.end(end), row)
      yield* heddle.advance(HOUR_MS)

      expect((yield* row).pause).toEqual({ reason: "interrupt" })
    }),
  )

  it.scoped("with no time, if the reset that it is given has passed or is no date", () =>
    Effect.gen(function* () {
      const { heddle, alpha, row } = yield* withQueue()
      yield* alpha.end(limited(new Date(0)))
      expect((yield* row).pause).toEqual({ reason: "rate_limit" })
      yield* heddle.dispatch(resume)
      yield* (yield* heddle.puppet.nextTurn).end(limited(new Date(Number.NaN)))
      expect((yield* row).pause).toEqual({ reason: "rate_limit" })
    }),
  )
})

describe("a paused queue", () => {
  it.scoped.each(["nothing", "restart", "crash"] as const)("goes on when the limit resets, after %s", (how) =>
    Effect.gen(function* () {
      const { heddle, row, completeNext } = yield* withPause()
      if (how !== "nothing") yield* heddle[how]
      yield* heddle.advance(HOUR_MS - 1)

      const resetsAt = "1970-01-01T01:00:00.000Z"
      const error = { resetsAt, message: `Too many requests. The limit resets at ${resetsAt}.` }
      expect(yield* row).toMatchObject({ status: "paused", pause: { resumesAt: resetsAt }, lastRun: { error } })
      yield* heddle.advance(1)
      expect(yield* completeNext).toBe("beta")
    }),
  )

  it.scoped("stays past its reset once a person has paused it too", () =>
    Effect.gen(function* () {
      const { heddle, row } = yield* withPause()
      yield* heddle.dispatch(pause)
      yield* heddle.advance(HOUR_MS)
      expect((yield* row).status).toBe("paused")
    }),
  )

  it.scoped("stays past its reset during a short visit", () =>
    Effect.gen(function* () {
      const { heddle, row } = yield* withPause({ resumeQueues: false })
      yield* heddle.advance(HOUR_MS)
      expect((yield* row).status).toBe("paused")
    }),
  )

  it.scoped("goes on in order at a person's message, and not at an agent's or a compaction", () =>
    Effect.gen(function* () {
      const { heddle, thread, row, completeNext } = yield* withPause()
      yield* heddle.dispatch({ type: "message.dispatch", threadId, text: "delta", createdBy: "agent" })
      yield* heddle.dispatch({ type: "compact", threadId })
      expect(yield* row).toMatchObject({ status: "paused", queuedRunCount: 4 })

      yield* thread.post("epsilon")
      expect(yield* Effect.replicateEffect(completeNext, 5)).toEqual(["beta", "gamma", "delta", "compact", "epsilon"])
    }),
  )

  it.scoped("is no longer paused once its runs are cancelled", () =>
    Effect.gen(function* () {
      const { heddle, row, completeNext } = yield* withPause()
      yield* heddle.dispatch({ ...pause, cancelQueued: true })
      expect(yield* row).toMatchObject({ status: "idle", lastRun: { id: "source:run:1" } })
      yield* heddle.dispatch({ type: "message.dispatch", threadId, text: "delta", createdBy: "agent" })
      expect(yield* completeNext).toBe("delta")
    }),
  )

  it.scoped("lets its thread be forked and rolled back, and goes on from there", () =>
    Effect.gen(function* () {
      const { heddle, thread, row } = yield* withPause()
      expect((yield* (yield* thread.fork()).idle).thread).toMatchObject({ status: "idle", lastRun: null })
      yield* thread.rollback({ toRun: 0 })
      expect(yield* row).toMatchObject({ status: "paused", headRunId: null })

      yield* heddle.advance(HOUR_MS)
      expect(yield* heddle.puppet.nextTurn).toMatchObject({ prompt: { text: "beta" }, history: [] })
    }),
  )

  it.scoped("lets its thread be deleted, though not archived", () =>
    Effect.gen(function* () {
      const { heddle, row } = yield* withPause()
      const refusal = yield* heddle.refuses(
        heddle.dispatch({ type: "thread.archive", threadId }),
        "ThreadBusy",
        "threadId",
      )
      expect(refusal.message).toContain("queue.resume")
      yield* heddle.dispatch({ type: "thread.delete", threadId })
      yield* heddle.advance(HOUR_MS)
      expect((yield* Effect.flip(row))._tag).toBe("ThreadNotFound")
    }),
  )

  it.scoped("is bounded like any other", () =>
    Effect.gen(function* () {
      const { thread } = yield* withPause({ limits: { queuedRuns: 2 } })
      expect((yield* Effect.flip(thread.post("delta")))._tag).toBe("LimitReached")
    }),
  )
})
