import { expect, it } from "@effect/vitest"
import { type BuiltInHarness, withBuiltInAgent } from "@heddle/testkit"
import * as Effect from "effect/Effect"
import * as Queue from "effect/Queue"
import * as Stream from "effect/Stream"
import { last, noticesOf, ofType, say, TRANSPORTS } from "./world.ts"

/** A thread, and an effect that waits for its next retry status. */
const watched = (heddle: BuiltInHarness) =>
  Effect.gen(function* () {
    const thread = yield* heddle.thread()
    const frames = yield* Queue.unbounded()
    yield* heddle.api["thread.subscribe"]({ threadId: thread.id }).pipe(
      Stream.filter(({ type }) => type === "status" || type === "synchronized"),
      Stream.runForEach((frame) => Queue.offer(frames, frame)),
      Effect.forkScoped,
    )
    yield* Queue.take(frames)
    return { thread, nextStatus: Queue.take(frames) }
  })

const limited = (headers: Record<string, string>) => ({ refusal: "rate_limited", headers }) as const

it.scoped.each(TRANSPORTS)(
  "waits as long as the server asks, up to a cap, and shows that as a status, on %s",
  (transport) =>
    Effect.gen(function* () {
      const heddle = yield* withBuiltInAgent({ on: transport })
      const { thread, nextStatus } = yield* watched(heddle)
      heddle.replies(
        limited({ "retry-after-ms": "1500", "retry-after": "9" }),
        limited({ "retry-after": "7" }),
        limited({ "retry-after": "3600" }),
      )
      yield* thread.post("alpha")

      for (const [index, delayMs] of [1500, 7000, 60_000].entries()) {
        expect(yield* nextStatus).toMatchObject({ status: "retrying", attempt: index + 1, delayMs })
        yield* heddle.steps({ type: "advance_clock", ms: delayMs - 1 })
        expect(heddle.model.requests).toHaveLength(index + 1)
        yield* heddle.steps({ type: "advance_clock", ms: 1 })
      }
      expect((yield* thread.idle).turnItems).toMatchObject([{ text: "alpha" }, { text: "re: alpha" }])
    }),
)

it.scoped("ends at once when it is interrupted during the wait", () =>
  Effect.gen(function* () {
    const heddle = yield* withBuiltInAgent()
    const { thread, nextStatus } = yield* watched(heddle)
    heddle.replies(limited({ "retry-after": "30" }))
    yield* Effect.all([thread.post("alpha"), nextStatus, thread.interrupt])

    expect((yield* thread.idle).runs).toMatchObject([{ status: "interrupted" }])
    expect(heddle.model.requests).toHaveLength(1)
  }),
)

it.scoped("gives up after its retries, and never retries a refused key", () =>
  Effect.gen(function* () {
    const heddle = yield* withBuiltInAgent({ maxRetries: 2 })
    const thread = yield* heddle.thread()
    heddle.replies(...Array(3).fill(limited({ "retry-after-ms": "0" })), { refusal: "unauthorized" })

    expect((yield* thread.send("alpha")).error._tag).toBe("ProviderRateLimited")
    expect((yield* thread.send("beta")).error._tag).toBe("ProviderNotLoggedIn")
    expect(heddle.model.requests).toHaveLength(4)
  }),
)

it.scoped("says when a limit resets, by what the server last asked for", () =>
  Effect.gen(function* () {
    const heddle = yield* withBuiltInAgent({ maxRetries: 0 })
    heddle.replies(limited({ "retry-after": "3600" }))
    const { error, endedAt } = yield* (yield* heddle.thread()).send("alpha")
    expect(Date.parse(error.resetsAt) - Date.parse(endedAt)).toBe(3_600_000)
  }),
)

it.scoped("retries a reply that broke off, bills both attempts, and tells the model only the second", () =>
  Effect.gen(function* () {
    const heddle = yield* withBuiltInAgent()
    const { thread, nextStatus } = yield* watched(heddle)
    heddle.replies(
      { blocks: [say("half a rep")], usage: { input: 1000, output: 1 }, cut: true },
      { blocks: [say("whole")], usage: { input: 1000, output: 1 } },
    )
    yield* thread.post("alpha")
    const { delayMs } = yield* nextStatus
    expect(delayMs).toBeLessThanOrEqual(500)
    yield* heddle.steps({ type: "advance_clock", ms: delayMs })

    const projection = yield* thread.idle
    expect(ofType(projection, "assistant_message")).toMatchObject([
      { text: "half a rep", status: "failed" },
      { text: "whole", status: "completed" },
    ])
    expect(noticesOf(projection)).toEqual(["reply_cut_off"])
    expect(projection.runs[0].tokenUsage.input).toBe(2000)
    yield* thread.send("beta")
    expect(last(heddle).messages.map(({ text }) => text)).toEqual(["alpha", "whole", "beta"])
  }),
)

it.scoped("hangs up on an interrupt in mid-reply, and keeps the text so far for the model", () =>
  Effect.gen(function* () {
    const heddle = yield* withBuiltInAgent()
    const thread = yield* heddle.thread()
    yield* thread.post("!hold alpha")
    yield* heddle.steps({
      type: "await_item",
      threadId: thread.id,
      itemType: "assistant_message",
      text: "re: !hold alpha",
    })
    yield* Effect.all([thread.interrupt, heddle.model.hungUp])

    expect((yield* thread.idle).runs[0].tokenUsage.input).toBeGreaterThan(0)
    yield* thread.send("beta")
    expect(last(heddle).messages.map(({ text }) => text)).toEqual(["!hold alpha", "re: !hold alpha", "beta"])
  }),
)
