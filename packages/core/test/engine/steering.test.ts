import { describe, expect, it } from "@effect/vitest"
import * as Effect from "effect/Effect"
import * as Stream from "effect/Stream"
import { ProviderFailed } from "../../src/provider/errors.ts"
import { image, linesOf, onEcho, onPuppet, reply, startWorld } from "./world.ts"

const steer = { dispatchMode: { type: "steer_active" } }
const restart = { dispatchMode: { type: "restart_active" } }
const interrupted = Effect.succeed({ outcome: "interrupted", position: null })

/** "alpha" is running, and "queued" waits behind it. */
const busy = (steering = true) =>
  Effect.gen(function* () {
    const heddle = yield* startWorld({ capabilities: { steering } })
    const thread = yield* heddle.thread()
    const alpha = yield* heddle.begin(thread, "alpha")
    yield* thread.post("queued")
    return {
      heddle,
      thread,
      alpha,
      wasInterrupted: Effect.map(heddle.log, (log) => log.includes("run.interrupt_requested")),
      /** Completes this many turns, and gives their prompts. */
      next: (count: number) =>
        Effect.replicateEffect(
          Effect.flatMap(heddle.puppet.nextTurn, (turn) => Effect.as(turn.complete, turn.prompt.text)),
          count,
        ),
    }
  })

const land = ({ channel }) => Effect.tap(channel.takeSteer, ({ landed }) => landed)

describe("a steer that the provider takes in", () => {
  it.scoped("is in the thread once, where it landed, with its attachments", () =>
    Effect.gen(function* () {
      const { thread, alpha, next, wasInterrupted } = yield* busy()
      const { runId } = yield* thread.post("one", { ...steer, ...onPuppet, attachments: [image] })
      yield* thread.post("two", steer)
      const one = yield* alpha.channel.takeSteer
      expect(one.prompt).toEqual({ text: "one", images: [{ mimeType: "image/png", base64: image.data }] })
      yield* alpha.channel.finish("a", reply("before"))
      yield* Effect.zipRight(one.landed, one.landed)
      yield* land(alpha)
      expect(yield* alpha.channel.takeSteer).toBeNull()
      yield* alpha.complete
      expect(yield* next(1)).toEqual(["queued"])

      const projection = yield* thread.idle
      expect(linesOf(projection)).toEqual(["alpha", "before", "one", "two", "queued"])
      expect(projection.turnItems[2]).toMatchObject({ inputIntent: "steer", attachments: [{ name: image.name }] })
      expect(projection.runs[2]).toMatchObject({ id: runId, status: "steered", steeredIntoRunId: "source:run:1" })
      expect(yield* wasInterrupted).toBe(false)
    }),
  )

  it.scoped("stands for its run in a fork, and outlives a deleted source only there", () =>
    Effect.gen(function* () {
      const { heddle, thread, alpha, next } = yield* busy()
      yield* thread.post("one", steer)
      yield* Effect.zipRight(land(alpha), thread.interrupt)
      yield* Effect.zipRight(alpha.channel.interrupted, alpha.end(interrupted))
      yield* Effect.zipRight(next(1), thread.idle)

      const fork = yield* thread.fork({ atRun: 3 })
      yield* heddle.dispatch({ type: "thread.delete", threadId: thread.id })
      expect((yield* heddle.play(fork, "beta")).history).toEqual(expect.arrayContaining(["one"]))
      expect(yield* fork.prompts).toEqual(["alpha", "one", "beta"])
    }),
  )

  it.scoped("comes to a subscriber as changes to its item and both runs", () =>
    Effect.gen(function* () {
      const { heddle, thread, alpha } = yield* busy()
      const { sequence } = yield* thread.post("one", steer)
      yield* land(alpha)
      const frames = heddle.api["thread.subscribe"]({ threadId: thread.id, afterSequence: sequence, changes: true })
      expect(yield* Effect.flatten(Stream.runHead(frames))).toMatchObject({
        type: "changes",
        thread: { queuedRunCount: 1 },
        items: [{ item: { text: "one" } }],
        runs: [{ status: "running" }, { status: "steered" }],
      })
      yield* heddle.crash
    }),
  )
})

describe("a steer that does not land", () => {
  it.scoped.each([
    ["completes", ({ alpha }) => alpha.complete],
    ["fails", ({ alpha }) => alpha.end(Effect.fail(new ProviderFailed({ message: "The server had an error." })))],
    ["is interrupted", ({ alpha, thread }) => Effect.zipRight(thread.interrupt, alpha.end(interrupted))],
    ["is cut off by a crash", ({ heddle }) => heddle.crash],
  ])("runs next, in order, when the run %s", ([_how, end]) =>
    Effect.gen(function* () {
      const world = yield* busy()
      yield* world.thread.post("one", steer)
      yield* world.thread.post("two", steer)
      const taken = yield* world.alpha.channel.takeSteer
      yield* end(world)
      expect(yield* world.next(3)).toEqual(["one", "two", "queued"])

      const { turnItems, checkpoints } = yield* world.thread.idle
      expect(taken.prompt.text).toBe("one")
      expect(turnItems.flatMap(({ inputIntent }) => inputIntent ?? [])).toEqual([
        "turn_start",
        "steer",
        "steer",
        "queued_turn",
      ])
      expect(checkpoints.map(({ id }) => id.at(-1))).toEqual(["0", "1", "3", "4", "2"])
    }),
  )

  it.scoped("is not added by a report after its run's end", () =>
    Effect.gen(function* () {
      const { heddle, thread, alpha, next } = yield* busy()
      yield* thread.post("one", steer)
      const taken = yield* alpha.channel.takeSteer
      yield* alpha.complete
      const one = yield* heddle.puppet.nextTurn
      yield* Effect.all([taken.landed, one.complete, next(1), thread.idle])
      expect(yield* thread.prompts).toEqual(["alpha", "one", "queued"])
    }),
  )

  it.scoped("waits for a compaction", () =>
    Effect.gen(function* () {
      const heddle = yield* startWorld({ capabilities: { steering: true } })
      const thread = yield* heddle.played("alpha")
      yield* heddle.dispatch({ type: "compact", threadId: thread.id })
      const compaction = yield* heddle.puppet.nextTurn
      yield* thread.post("one", steer)
      expect(yield* compaction.channel.takeSteer).toBeNull()
      expect(yield* heddle.log).not.toContain("run.interrupt_requested")
      yield* compaction.complete
      yield* (yield* heddle.puppet.nextTurn).complete
      yield* thread.idle
      expect(yield* thread.prompts).toEqual(["alpha", "one"])
    }),
  )
})

describe("interrupt and continue", () => {
  const asking = ({ heddle, thread, alpha }) =>
    Effect.zipRight(
      Effect.fork(alpha.channel.ask({ kind: "command", command: "ls" })),
      heddle.steps({ type: "await_run_status", threadId: thread.id, ordinal: 1, status: "waiting" }),
    )

  it.scoped.each([
    ["a restart", true, restart],
    ["a steer for a provider without steering", false, steer],
    ["a steer with another model", true, { ...steer, modelSelection: { instanceId: "puppet", model: "other" } }],
    ["a steer while an approval is open", true, steer, asking],
  ])("delivers %s ahead of the queue", ([_what, steering, options, before = () => Effect.void]) =>
    Effect.gen(function* () {
      const world = yield* busy(steering)
      yield* before(world)
      yield* world.thread.post("one", options)
      yield* world.alpha.channel.interrupted
      expect(yield* world.alpha.channel.takeSteer).toBeNull()
      yield* world.alpha.end(interrupted)

      expect(yield* world.next(2)).toEqual(["one", "queued"])
      expect((yield* world.thread.idle).turnItems[1]).toMatchObject({ text: "one", inputIntent: "steer" })
    }),
  )

  it.scoped("lets no steer pass an earlier one that needs its own run", () =>
    Effect.gen(function* () {
      const { heddle, thread, alpha } = yield* busy()
      yield* thread.post("one", steer)
      yield* thread.post("two", { ...steer, ...onEcho })
      yield* thread.post("three", steer)
      yield* alpha.end(interrupted)
      const one = yield* heddle.puppet.nextTurn
      expect(yield* one.channel.takeSteer).toBeNull()
      yield* Effect.zipRight(one.complete, thread.idle)
      expect(yield* thread.prompts).toEqual(["alpha", "one", "two", "three", "queued"])
    }),
  )
})
