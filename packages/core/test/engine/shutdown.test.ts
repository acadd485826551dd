import { describe, expect, it } from "@effect/vitest"
import { drain } from "@heddle/testkit"
import * as Effect from "effect/Effect"
import * as Fiber from "effect/Fiber"
import * as Stream from "effect/Stream"
import { linesOf, onEcho, reply, startWorld } from "./world.ts"

const withTurn = Effect.gen(function* () {
  const heddle = yield* startWorld({ resumeQueues: false })
  const thread = yield* heddle.thread()
  const turn = yield* heddle.begin(thread, "alpha")
  yield* turn.channel.start("reply", reply(""))
  yield* turn.channel.delta("reply", "Half")
  const heedInterrupt = turn.end(Effect.as(turn.channel.interrupted, { outcome: "interrupted", position: null }))
  return { heddle, thread, heedInterrupt }
})

describe("a shutdown", () => {
  it.scoped("interrupts the active run with all its text, says why, and closes every session", () =>
    Effect.gen(function* () {
      const { heddle, thread, heedInterrupt } = yield* withTurn
      yield* heddle.play(yield* heddle.thread([], { threadId: "resting" }), "hello")
      yield* Effect.zipRight(heedInterrupt, heddle.restart)

      expect(linesOf(yield* thread.get)).toEqual(["alpha", "Half (interrupted)", "notice: shut_down"])
      expect(heddle.puppet.openSessions()).toBe(0)
    }),
  )

  it.scoped("refuses new calls, and waits for a deaf provider only until the deadline", () =>
    Effect.gen(function* () {
      const { heddle, thread } = yield* withTurn
      const restart = yield* Effect.fork(heddle.restart)
      yield* drain

      expect((yield* Effect.flip(thread.post("beta")))._tag).toBe("ShuttingDown")
      expect((yield* Effect.flip(thread.get))._tag).toBe("ShuttingDown")
      yield* heddle.advance(10_000)
      yield* Fiber.join(restart)
      expect(yield* thread.statuses).toEqual(["interrupted"])
    }),
  )

  it.scoped("gives subscribers the run's end, then ends them and those who wait", () =>
    Effect.gen(function* () {
      const { heddle, thread, heedInterrupt } = yield* withTurn
      yield* thread.post("beta")
      const seen: Array<string> = []
      const listeners = yield* Effect.forEach(
        [
          Stream.runForEach(heddle.api["thread.subscribe"]({ threadId: thread.id }), (frame) =>
            Effect.sync(() => frame.type === "event" && seen.push(frame.event.type)),
          ),
          Stream.runDrain(heddle.api["shell.subscribe"]({})),
          Effect.asVoid(heddle.api["thread.wait"]({ threadId: thread.id })),
        ],
        (listener) => Effect.fork(Effect.flip(listener)),
      )
      yield* Effect.all([drain, heedInterrupt, heddle.restart])

      expect((yield* Fiber.joinAll(listeners)).map(({ _tag }) => _tag)).toEqual(Array(3).fill("ShuttingDown"))
      expect(seen.at(-1)).toBe("run.ended")
    }),
  )

  it.scoped("finishes the commands that it had taken", () =>
    Effect.gen(function* () {
      const heddle = yield* startWorld()
      const creating = yield* Effect.fork(heddle.thread([], onEcho))
      yield* Effect.yieldNow()
      yield* heddle.restart

      expect((yield* (yield* Fiber.join(creating)).get).thread.id).toBe("source")
    }),
  )
})
