import { describe, expect, it } from "@effect/vitest"
import * as Effect from "effect/Effect"
import { ProviderNotLoggedIn } from "../../src/provider/errors.ts"
import { linesOf, startWorld, transfersOf } from "./world.ts"

const withFork = Effect.gen(function* () {
  const heddle = yield* startWorld({ capabilities: { rewind: true } })
  const source = yield* heddle.played("alpha", "beta")
  const before = yield* source.get
  return { heddle, source, before, fork: yield* source.fork() }
})

describe("a fork", () => {
  it.scoped("calls no provider until its first message, and never changes its source", () =>
    Effect.gen(function* () {
      const { heddle, source, before, fork } = yield* withFork
      expect(transfersOf(yield* fork.get)).toEqual(["fork: pending"])
      expect(heddle.puppet.opened).toEqual(["new"])
      yield* heddle.restart

      expect((yield* heddle.play(fork, "gamma")).history).toEqual(["alpha", "beta"])
      const after = yield* fork.get
      expect(transfersOf(after)).toEqual(["fork: native_fork"])
      expect(after.providerThreads).toMatchObject([{ forkedFrom: { providerThreadId: before.providerThreads[0]?.id } }])
      expect(yield* source.get).toEqual(before)
    }),
  )

  it.scoped("of a running thread starts at the last run that ended", () =>
    Effect.gen(function* () {
      const { heddle, source } = yield* withFork
      yield* heddle.begin(source, "gamma")

      expect(linesOf(yield* (yield* source.fork({ id: "second" })).get)).toEqual(["alpha", "beta", "fork"])
    }),
  )

  it.scoped("that rolls back before its first message transfers the shorter history", () =>
    Effect.gen(function* () {
      const { heddle, source, fork } = yield* withFork
      yield* fork.rollback({ toRun: 1, of: source })

      expect((yield* heddle.play(fork, "gamma")).history).toEqual(["alpha"])
      expect((yield* fork.get).contextTransfers).toMatchObject([
        { status: "superseded", sourceRunId: "source:run:2" },
        { status: "consumed", sourceRunId: "source:run:1", targetRunId: "source-fork:run:1" },
      ])
    }),
  )

  it.scoped("whose transfer fails makes a new one with its next message", () =>
    Effect.gen(function* () {
      const { heddle, fork } = yield* withFork
      heddle.puppet.quirks.onOpen = new ProviderNotLoggedIn({ message: "Not logged in. Log in." })
      yield* fork.send("gamma")
      heddle.puppet.quirks.onOpen = Effect.void

      expect((yield* heddle.play(fork, "delta")).history).toEqual(["alpha", "beta", "gamma"])
      expect(transfersOf(yield* fork.get)).toEqual(["fork: failed", "recovery: delta_context"])
    }),
  )

  it.scoped("that the provider refuses falls back to the log, with the reason", () =>
    Effect.gen(function* () {
      const { heddle, fork } = yield* withFork
      heddle.puppet.refuse.add("fork")

      expect((yield* heddle.play(fork, "gamma")).history).toEqual(["alpha", "beta"])
      expect((yield* fork.get).contextTransfers).toMatchObject([
        { type: "fork", resolution: { strategy: "portable_context", reason: "Cannot fork." } },
      ])
    }),
  )
})
