import { describe, expect, it } from "@effect/vitest"
import * as Effect from "effect/Effect"
import * as Fiber from "effect/Fiber"
import { startWorld } from "./world.ts"

const asking = Effect.gen(function* () {
  const heddle = yield* startWorld()
  const thread = yield* heddle.thread()
  const turn = yield* heddle.begin(thread, "alpha")
  const answer = yield* Effect.fork(turn.channel.ask({ kind: "command", command: "ls" }))
  yield* heddle.steps({ type: "await_run_status", threadId: thread.id, ordinal: 1, status: "waiting" })
  return { heddle, thread, turn, answer }
})

describe("a request", () => {
  it.scoped("is listed until it is answered, and the driver gets the answer", () =>
    Effect.gen(function* () {
      const { heddle, thread, answer } = yield* asking
      yield* heddle.thread([], { threadId: "other" })
      const listed = (threadId?: string) =>
        Effect.map(heddle.api["requests.list"]({ threadId }), (list) => list.requests)

      expect(yield* listed()).toMatchObject([{ threadId: "source", status: "pending", command: "ls" }])
      expect(yield* listed("other")).toEqual([])
      yield* thread.respond("accept")
      expect(yield* Fiber.join(answer)).toEqual({ decision: "accept" })
      expect(yield* listed()).toEqual([])
      expect(yield* thread.statuses).toEqual(["running"])
    }),
  )

  it.scoped("is cancelled for the driver by an interrupt", () =>
    Effect.gen(function* () {
      const { thread, answer } = yield* asking
      yield* thread.interrupt

      expect(yield* Fiber.join(answer)).toEqual({ decision: "cancel" })
    }),
  )

  it.scoped("that the driver withdraws can no longer be answered", () =>
    Effect.gen(function* () {
      const { heddle, thread, answer } = yield* asking
      yield* Fiber.interrupt(answer)
      const requestId = "source:run:1:request:1"

      yield* heddle.refuses(
        heddle.dispatch({ type: "request.respond", threadId: thread.id, requestId, decision: "accept" }),
        "RequestClosed",
        "requestId",
      )
    }),
  )
})
