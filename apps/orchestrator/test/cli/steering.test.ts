import { expect, it } from "@effect/vitest"
import { withPuppet } from "@heddle/testkit"
import * as Deferred from "effect/Deferred"
import * as Effect from "effect/Effect"
import * as Fiber from "effect/Fiber"
import { commandsOn } from "./inProcess.ts"

const busy = Effect.gen(function* () {
  const heddle = yield* withPuppet({ capabilities: { steering: true } })
  const thread = yield* heddle.thread()
  yield* thread.post("alpha")
  return { heddle, alpha: yield* heddle.puppet.nextTurn, run: commandsOn(heddle.api) }
})

const reply = (turn, text) =>
  Effect.zipRight(turn.channel.finish("reply", { type: "assistant_message", text }), turn.complete)

it.scoped("follows a steer into the run that takes it in", () =>
  Effect.gen(function* () {
    const { alpha, run } = yield* busy
    const sending = yield* Effect.fork(run("send source beta --steer"))
    yield* alpha.channel.steerWaits
    yield* (yield* alpha.channel.takeSteer).landed
    yield* reply(alpha, "Steered.")

    const err = expect.stringContaining("went into source:1")
    expect(yield* Fiber.join(sending)).toEqual({ code: 0, out: "Steered.\n", err })
  }),
)

it.scoped("stops the run that has taken a steer in at Ctrl-C, though the steer cannot be cancelled", () =>
  Effect.gen(function* () {
    const { alpha, run } = yield* busy
    const ctrlC = yield* Deferred.make<void>()
    const sending = yield* Effect.fork(run("send source beta --steer", null, { ctrlC }))
    yield* alpha.channel.steerWaits
    yield* (yield* alpha.channel.takeSteer).landed
    expect(yield* run("interrupt source 2")).toMatchObject({ code: 1, err: expect.stringContaining("too late") })

    yield* Effect.zipRight(Deferred.succeed(ctrlC, undefined), alpha.channel.interrupted)
    yield* alpha.end(Effect.succeed({ outcome: "interrupted", position: null }))
    expect((yield* Fiber.join(sending)).code).toBe(130)
  }),
)

it.scoped("restarts, but not together with a steer", () =>
  Effect.gen(function* () {
    const { heddle, alpha, run } = yield* busy
    expect((yield* run("send source beta --steer --restart")).err).toContain("Give only one")

    const sending = yield* Effect.fork(run("send source beta --restart"))
    yield* alpha.channel.interrupted
    yield* alpha.end(Effect.succeed({ outcome: "interrupted", position: null }))
    yield* reply(yield* heddle.puppet.nextTurn, "Again.")
    expect(yield* Fiber.join(sending)).toMatchObject({ code: 0, out: "Again.\n" })
  }),
)
