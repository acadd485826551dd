import { describe, expect, it } from "@effect/vitest"
import { decodeInput } from "@heddle/contracts"
import * as Effect from "effect/Effect"
import { onEcho, startWorld } from "./world.ts"

const hello = { type: "message.dispatch", commandId: "once", threadId: "source", text: "hello" } as const

const withThread = Effect.gen(function* () {
  const heddle = yield* startWorld()
  return { heddle, thread: yield* heddle.thread([], onEcho) }
})

describe("a command that is sent again", () => {
  it.scoped("gets its first answer, also after a restart and a crash", () =>
    Effect.gen(function* () {
      const { heddle, thread } = yield* withThread
      const first = yield* heddle.dispatch(hello)
      yield* thread.idle

      expect(first).toEqual({ threadId: "source", sequence: 3, runId: "source:run:1" })
      for (const between of [Effect.void, heddle.restart, heddle.crash]) {
        yield* between
        expect(yield* heddle.dispatch(hello)).toEqual(first)
      }
      expect(yield* thread.prompts).toEqual(["hello"])
    }),
  )

  it.scoped("applies once when the copies arrive together", () =>
    Effect.gen(function* () {
      const { heddle, thread } = yield* withThread
      const answers = yield* Effect.replicateEffect(heddle.dispatch(hello), 10, { concurrency: "unbounded" })

      expect(answers).toEqual(Array(10).fill(answers[0]))
      expect((yield* thread.idle).runs).toHaveLength(1)
    }),
  )

  it.scoped("is the same with null for an absent field, and with its fields in another order", () =>
    Effect.gen(function* () {
      const { heddle } = yield* withThread
      const first = yield* heddle.dispatch({ ...hello, modelSelection: { instanceId: "echo", model: "m" } })
      const reordered = { modelSelection: { model: "m", instanceId: "echo" }, ...hello }
      const withNulls = yield* decodeInput("dispatch", { ...reordered, messageId: null, attachments: null })

      expect(yield* heddle.dispatch(reordered)).toEqual(first)
      expect(yield* heddle.dispatch(withNulls)).toEqual(first)
    }),
  )

  it.scoped("still does nothing if it did nothing the first time", () =>
    Effect.gen(function* () {
      const heddle = yield* startWorld()
      const thread = yield* heddle.thread()
      const interrupt = heddle.dispatch({ type: "run.interrupt", commandId: "stop", threadId: thread.id })
      const first = yield* interrupt
      yield* heddle.begin(thread, "alpha")
      const before = yield* heddle.log

      expect(yield* interrupt).toEqual(first)
      expect(yield* heddle.log).toBe(before)
    }),
  )

  it.scoped("is judged afresh if it was rejected", () =>
    Effect.gen(function* () {
      const { heddle } = yield* withThread
      yield* heddle.dispatch({ type: "thread.archive", threadId: "source" })
      yield* heddle.refuses(heddle.dispatch(hello), "ThreadArchived", "threadId")
      yield* heddle.dispatch({ type: "thread.unarchive", threadId: "source" })

      expect((yield* heddle.dispatch({ ...hello, text: "other words" })).runId).toBe("source:run:1")
    }),
  )
})

describe("a command id", () => {
  it.scoped("conflicts when it is used for other content", () =>
    Effect.gen(function* () {
      const { heddle, thread } = yield* withThread
      yield* heddle.dispatch(hello)
      yield* thread.idle

      yield* heddle.refuses(heddle.dispatch({ ...hello, text: "other words" }), "CommandIdConflict", "commandId")
    }),
  )

  it.scoped("belongs to the thread that is written, which for a fork is the target", () =>
    Effect.gen(function* () {
      const { heddle } = yield* withThread
      yield* heddle.dispatch(hello)
      const fork = { type: "thread.fork", commandId: "once", sourceThreadId: "source", targetThreadId: "fork" } as const
      const first = yield* heddle.dispatch(fork)

      expect(first.threadId).toBe("fork")
      expect(yield* heddle.dispatch(fork)).toEqual(first)
    }),
  )
})
