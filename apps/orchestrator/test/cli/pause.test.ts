import { expect, it } from "@effect/vitest"
import { ProviderRateLimited } from "@heddle/core"
import { withPuppet } from "@heddle/testkit"
import * as Deferred from "effect/Deferred"
import * as Effect from "effect/Effect"
import * as Fiber from "effect/Fiber"
import { awaitProjection } from "../../../../packages/testkit/src/harness/steps.ts"
import { commandsOn } from "./inProcess.ts"

const limited = new ProviderRateLimited({ message: "Too many requests.", resetsAt: new Date("2100-01-01T12:00:00Z") })
const stopped = Effect.succeed({ outcome: "interrupted", position: null } as const)

/** "alpha" is running, and "beta" waits behind it. */
const busy = Effect.gen(function* () {
  const heddle = yield* withPuppet()
  const thread = yield* heddle.thread()
  yield* Effect.all([thread.post("alpha"), thread.post("beta")])
  const answer = Effect.flatMap(heddle.puppet.nextTurn, ({ prompt, channel, complete }) =>
    Effect.zipRight(channel.finish("reply", { type: "assistant_message", text: `re: ${prompt.text}` }), complete),
  )
  return { heddle, thread, answer, alpha: yield* heddle.puppet.nextTurn, run: commandsOn(heddle.api) }
})

it.scoped("ends a send whose message a pause holds back, shows the pause, and resumes", () =>
  Effect.gen(function* () {
    const { heddle, alpha, answer, run } = yield* busy
    const sending = yield* Effect.fork(run("send source gamma"))
    yield* awaitProjection(heddle.api, "source", ({ thread }) => thread.queuedRunCount === 2)
    yield* alpha.end(limited)

    const pause = "paused by a rate limit until 2100-01-01T12:00:00.000Z"
    const { code, err } = yield* Fiber.join(sending)
    expect([code, err]).toEqual([1, expect.stringContaining(`source:3 stays queued. The queue is ${pause}.`)])
    expect((yield* run("compact source")).err).toContain("source:4 stays queued")
    yield* run("interrupt source 4")
    expect((yield* run("list")).out).toContain("paused, 2 queued")
    expect((yield* run("show source")).out).toContain(pause)

    const resuming = yield* Effect.fork(run("resume source"))
    yield* Effect.all([answer, answer])
    expect(yield* Fiber.join(resuming)).toMatchObject({ code: 0, out: "re: beta\nre: gamma\n" })
    expect(yield* run("resume source")).toMatchObject({ code: 0, out: "source has no queued runs.\n" })
  }),
)

it.scoped("pauses on request, and lists a last run that failed", () =>
  Effect.gen(function* () {
    const { heddle, thread, alpha, run } = yield* busy
    expect((yield* run("interrupt source --pause")).out).toContain("The queue is paused")
    yield* Effect.zipRight(alpha.end(stopped), thread.idle)

    const resuming = yield* Effect.fork(run("resume source --json"))
    yield* (yield* heddle.puppet.nextTurn).end(limited)
    const { code, out, err } = yield* Fiber.join(resuming)
    expect([code, JSON.parse(out).runs.length, JSON.parse(err)._tag]).toEqual([1, 1, "ProviderRateLimited"])
    expect((yield* run("list")).out).toContain("last run failed")
  }),
)

it.scoped("pauses again at Ctrl-C", () =>
  Effect.gen(function* () {
    const { heddle, thread, alpha, run } = yield* busy
    yield* Effect.all([thread.post("gamma"), alpha.end(limited), thread.idle])
    const ctrlC = yield* Deferred.make<void>()
    const resuming = yield* Effect.fork(run("resume source", null, { ctrlC }))
    const beta = yield* heddle.puppet.nextTurn
    yield* Effect.all([Deferred.succeed(ctrlC, undefined), beta.channel.interrupted, beta.end(stopped)])

    expect((yield* Fiber.join(resuming)).code).toBe(130)
    expect(yield* thread.statuses).toEqual(["failed", "interrupted", "queued"])
  }),
)
