import { describe, expect, it } from "@effect/vitest"
import * as Effect from "effect/Effect"
import * as Fiber from "effect/Fiber"
import * as Queue from "effect/Queue"
import { startWorld } from "./world.ts"

const IDLE = 5 * 60_000

const withSession = Effect.gen(function* () {
  const heddle = yield* startWorld()
  return { heddle, puppet: heddle.puppet, thread: yield* heddle.played("alpha") }
})

describe("a provider session", () => {
  it.scoped("is closed after five idle minutes, and resumed by the next message", () =>
    Effect.gen(function* () {
      const { heddle, puppet, thread } = yield* withSession
      yield* heddle.advance(IDLE - 1)
      expect(puppet.openSessions()).toBe(1)
      yield* heddle.advance(1)
      expect(puppet.openSessions()).toBe(0)

      expect((yield* heddle.play(thread, "beta")).history).toEqual(["alpha"])
      expect(puppet.opened).toEqual(["new", "resume"])
    }),
  )

  it.scoped("is kept for the next run, and not closed under it", () =>
    Effect.gen(function* () {
      const { heddle, puppet, thread } = yield* withSession
      yield* heddle.advance(IDLE - 1)
      yield* heddle.begin(thread, "beta")
      yield* heddle.advance(1000)

      expect([puppet.opened, puppet.openSessions()]).toEqual([["new"], 1])
    }),
  )

  it.scoped("is resumed when its process has gone", () =>
    Effect.gen(function* () {
      const { heddle, puppet, thread } = yield* withSession
      puppet.quirks.alive = false
      yield* heddle.play(thread, "beta")

      expect([puppet.opened, puppet.openSessions()]).toEqual([["new", "resume"], 1])
    }),
  )

  it.scoped("is resumed when a setting has changed", () =>
    Effect.gen(function* () {
      const { heddle, thread } = yield* withSession
      const changed = { instructions: "Be brief", runtimeMode: "full-access", interactionMode: "plan" } as const
      yield* heddle.dispatch({ type: "thread.update", threadId: thread.id, ...changed })

      expect(yield* heddle.play(thread, "beta")).toMatchObject({ settings: changed, history: ["alpha"] })
    }),
  )

  it.scoped.each([
    { holdsProcess: true, most: 16 },
    { holdsProcess: false, most: 128 },
  ])("is closed early when it is the longest idle of more than $most", ({ holdsProcess, most }) =>
    Effect.gen(function* () {
      const heddle = yield* startWorld({ holdsProcess, limits: { providerProcesses: 32 } })
      const { puppet } = heddle
      const thread = yield* heddle.thread()
      yield* heddle.play(thread, "alpha")
      for (let count = 1; count <= most; count++)
        yield* heddle.play(yield* heddle.thread([], { threadId: `t${count}` }), "hi")

      expect(puppet.openSessions()).toBe(most)
      yield* heddle.play(thread, "beta")
      expect(puppet.opened.at(-1)).toBe("resume")
    }),
  )

  it.scoped("that hangs while closing holds up the next run and a shutdown only until the deadline", () =>
    Effect.gen(function* () {
      const { heddle, puppet, thread } = yield* withSession
      const released = yield* Effect.acquireRelease(Effect.makeLatch(), (latch) => latch.open)
      const closes = yield* Queue.unbounded<void>()
      const outwaitClose = Effect.zipRight(Queue.take(closes), heddle.advance(10_000))
      puppet.quirks.onClose = Effect.uninterruptible(Effect.zipRight(Queue.offer(closes, undefined), released.await))
      puppet.quirks.alive = false
      yield* thread.post("beta")
      yield* outwaitClose
      yield* Effect.zipRight((yield* puppet.nextTurn).complete, thread.idle)

      const restart = yield* Effect.forkDaemon(heddle.restart)
      yield* outwaitClose
      yield* Fiber.join(restart)
      expect(yield* thread.statuses).toEqual(["completed", "completed"])
    }),
  )
})
