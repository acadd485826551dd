import { mkdirSync, symlinkSync } from "node:fs"
import { join } from "node:path"
import { describe, expect, it } from "@effect/vitest"
import * as Effect from "effect/Effect"
import * as Fiber from "effect/Fiber"
import * as Stream from "effect/Stream"
import { promptBlocked } from "../../src/provider/errors.ts"
import { select, storeOf } from "../store/access.ts"
import { linesOf, onEcho, reply, startWorld, transfersOf } from "./world.ts"

const steer = { dispatchMode: { type: "steer_active" } }
const command = { kind: "command", command: "make" }
const edit = (path: string) => ({ kind: "file_change", changes: [{ path, kind: "modified" }] })

/** "alpha" is running, in a thread with these settings. */
const running = (settings = {}) =>
  Effect.gen(function* () {
    const heddle = yield* startWorld({ capabilities: { steering: true } })
    const thread = yield* heddle.thread([], settings)
    const threadId = thread.id
    const alpha = yield* heddle.begin(thread, "alpha")
    const waiting = heddle.steps({ type: "await_run_status", threadId, ordinal: 1, status: "waiting" })
    return {
      heddle,
      thread,
      alpha,
      update: (modes) => heddle.dispatch({ type: "thread.update", threadId, ...modes }),
      /** Opens a request, and gives the fiber that waits for its reply. */
      open: (ask, known?) => Effect.zipLeft(Effect.fork(alpha.channel.ask(ask, known)), waiting),
      stop: (position: string | null = null) =>
        Effect.all([alpha.channel.interrupted, alpha.end(Effect.succeed({ outcome: "interrupted", position }))]),
    }
  })

describe("a prompt that a hook blocks", () => {
  const block = (heddle, thread, text = "my hunter2") =>
    Effect.gen(function* () {
      const turn = yield* heddle.begin(thread, text)
      // The position must not be believed: the session may have kept the prompt.
      yield* turn.end(Effect.succeed({ outcome: "failed", position: "kept", error: promptBlocked("no secrets") }))
      return yield* thread.idle
    })

  it.scoped("fails its run, and reaches no later turn, fork, other provider, context or merge", () =>
    Effect.gen(function* () {
      const heddle = yield* startWorld()
      const source = yield* heddle.played("alpha")
      const thread = yield* source.fork()
      const blocked = yield* block(heddle, thread)
      expect(linesOf(blocked)).toEqual(["alpha", "fork", "my hunter2 (blocked)", "error: PromptBlocked"])
      expect(blocked.runs[0].error.message).toContain("no secrets")

      expect((yield* heddle.play(thread, "beta")).history).not.toContain("my hunter2")
      const other = yield* thread.fork({ id: "other", atRun: 1 })
      yield* other.send("gamma", onEcho)
      expect(linesOf(yield* other.get).at(-1)).toMatch(/\b1 earlier/)
      yield* heddle.dispatch({ type: "thread.merge_back", sourceThreadId: thread.id, targetThreadId: source.id })
      const { prompt } = yield* heddle.play(source, "delta")
      expect(prompt.text).toContain("beta")
      const context = yield* heddle.api["thread.context"]({ threadId: thread.id })
      expect(JSON.stringify([prompt, context])).not.toContain("hunter2")
    }),
  )

  it.scoped("takes a merge's report with it, which can then be merged again", () =>
    Effect.gen(function* () {
      const heddle = yield* startWorld()
      const source = yield* heddle.played("alpha")
      const fork = yield* source.fork()
      yield* heddle.play(fork, "finding")
      const merge = heddle.dispatch({ type: "thread.merge_back", sourceThreadId: fork.id, targetThreadId: source.id })
      yield* merge
      const blocked = yield* block(heddle, source)
      expect(linesOf(blocked).slice(2, 4)).toEqual(["handoff (blocked)", "notice: merge_blocked"])
      expect(blocked.contextTransfers[0].status).toBe("failed")

      expect((yield* heddle.play(source, "beta")).prompt.text).toBe("beta")
      yield* merge
      expect((yield* heddle.play(source, "gamma")).prompt.text).toContain("finding")
    }),
  )

  it.scoped("leaves a merge that it took with it failed, when its thread is erased", () =>
    Effect.gen(function* () {
      const heddle = yield* startWorld()
      const source = yield* heddle.played("alpha")
      const fork = yield* source.fork()
      yield* heddle.play(fork, "finding")
      yield* heddle.dispatch({ type: "thread.merge_back", sourceThreadId: fork.id, targetThreadId: source.id })
      yield* block(heddle, source)
      yield* heddle.dispatch({ type: "thread.delete", threadId: source.id })

      const [transfers] = yield* select(storeOf(heddle), `SELECT status FROM transfers WHERE type = 'merge_back'`)
      expect(transfers).toEqual([{ status: "failed" }])
    }),
  )

  it.scoped("ends what its driver may report, also before that is on record", () =>
    Effect.gen(function* () {
      const { thread, alpha } = yield* running()
      yield* alpha.end(Effect.fail(promptBlocked("")))
      // The commit waits for the next turn of the event loop, and fibers do not.
      yield* Effect.repeatN(Effect.yieldNow(), 10)
      yield* alpha.channel.finish("late", { type: "assistant_message", text: "too late" })
      expect(linesOf(yield* thread.idle)).not.toContain("too late")
    }),
  )

  it.scoped("comes to a subscriber as a change to its item", () =>
    Effect.gen(function* () {
      const { heddle, thread, alpha, update } = yield* running()
      const { sequence } = yield* update({ title: "So far" })
      yield* Effect.zipRight(alpha.end(Effect.fail(promptBlocked(""))), thread.idle)
      const frames = heddle.api["thread.subscribe"]({ threadId: thread.id, afterSequence: sequence, changes: true })
      expect((yield* Effect.flatten(Stream.runHead(frames))).items[0].item.status).toBe("blocked")
    }),
  )

  it.scoped("fails as a steer too, while the turn goes on", () =>
    Effect.gen(function* () {
      const { heddle, thread, alpha } = yield* running()
      yield* thread.post("my hunter2", steer)
      yield* (yield* alpha.channel.takeSteer).blocked("no secrets")
      yield* alpha.complete
      const projection = yield* thread.idle
      expect(linesOf(projection)).toEqual(["alpha", "notice: steer_blocked"])
      expect(projection.runs).toMatchObject([
        { status: "completed" },
        { status: "failed", error: { _tag: "PromptBlocked", message: expect.stringContaining("no secrets") } },
      ])
      yield* heddle.refuses(thread.rollback({ toRun: 2 }), "CheckpointNotFound", "checkpointId")
    }),
  )
})

describe("a steer that is cancelled", () => {
  it.scoped("is withdrawn until it is sent, and after that the cancel is refused", () =>
    Effect.gen(function* () {
      const { heddle, thread, alpha } = yield* running()
      const cancel = ({ runId }) => heddle.dispatch({ type: "run.interrupt", threadId: thread.id, runId })
      yield* cancel(yield* thread.post("one", steer))
      const two = yield* thread.post("two", steer)
      const taken = yield* alpha.channel.takeSteer
      yield* heddle.refuses(cancel(two), "TooLateToCancel", "runId")
      yield* taken.landed
      yield* heddle.refuses(cancel(two), "TooLateToCancel", "runId")
      yield* Effect.all([alpha.complete, thread.idle])
      expect(yield* thread.prompts).toEqual(["alpha", "two"])
      expect(yield* thread.statuses).toEqual(["completed", "cancelled", "steered"])
      yield* heddle.refuses(cancel(two), "TooLateToCancel", "runId")
    }),
  )

  it.scoped("along with its run is in no later turn, though the session took it in", () =>
    Effect.gen(function* () {
      const { heddle, thread, alpha, stop } = yield* running()
      yield* thread.post("one", steer)
      const taken = yield* alpha.channel.takeSteer
      yield* heddle.dispatch({ type: "run.interrupt", threadId: thread.id, cancelQueued: true })
      yield* Effect.all([taken.landed, stop("with the steer"), thread.idle])
      expect(yield* thread.statuses).toEqual(["interrupted", "cancelled"])
      yield* heddle.play(thread, "beta")
      expect(yield* thread.prompts).toEqual(["alpha", "beta"])
      expect(transfersOf(yield* thread.get)).toEqual(["recovery: portable_context"])
    }),
  )
})

describe("a change of mode during a run", () => {
  it.scoped.each([
    [{ runtimeMode: "full-access" }, { runtimeMode: "auto-accept-edits" }],
    [{ runtimeMode: "auto-accept-edits" }, { runtimeMode: "approval-required" }],
    [{ runtimeMode: "full-access" }, { interactionMode: "plan" }],
    [{ interactionMode: "plan" }, { interactionMode: "default" }],
  ])("from %j to %j ends the turn, and allows nothing more", ([from, to]) =>
    Effect.gen(function* () {
      const { heddle, thread, alpha, update, stop } = yield* running(from)
      const updating = yield* Effect.fork(update(to))
      yield* alpha.channel.interrupted
      expect(yield* alpha.channel.ask(edit("a.txt"))).toEqual({ decision: "cancel" })
      yield* Effect.all([stop(), Fiber.join(updating)])
      expect(linesOf(yield* thread.idle)).toEqual(["alpha", "notice: mode_changed"])
      expect((yield* heddle.play(thread, "beta")).settings).toMatchObject(to)
    }),
  )

  it.scoped.each([
    ["by itself", { clear: ["runtimeMode"] }],
    ["after an interrupt", { interactionMode: "plan" }],
    ["at the deadline", { runtimeMode: "auto-accept-edits" }],
  ])("to a stricter one is acknowledged, also to a repeat, only once the agent has stopped: %j", ([how, change]) =>
    Effect.gen(function* () {
      const { heddle, thread, alpha, update, stop } = yield* running({ runtimeMode: "full-access" })
      if (how === "after an interrupt") yield* thread.interrupt
      const tighten = Effect.map(update({ commandId: "c", ...change }), heddle.puppet.openSessions)
      const updating = yield* Effect.fork(Effect.all([tighten, tighten], { concurrency: 2 }))
      yield* alpha.channel.interrupted
      // Other commands are answered meanwhile, and come after these two.
      yield* Effect.zipRight(heddle.advance(0), update({ title: "Stopping" }))
      yield* how === "at the deadline" ? heddle.advance(10_000) : stop("with what it left running")
      expect(yield* Fiber.join(updating)).toEqual([0, 0])
    }),
  )

  it.scoped("to a looser one answers what that allows, and the turn goes on even after a change back", () =>
    Effect.gen(function* () {
      const { heddle, thread, alpha, update, open } = yield* running()
      const editing = yield* open(edit("a.txt"))
      yield* update({ runtimeMode: "auto-accept-edits" })
      expect(yield* Fiber.join(editing)).toEqual({ decision: "accept" })
      const making = yield* open(command)
      yield* update({ runtimeMode: "full-access" })
      expect(yield* Fiber.join(making)).toEqual({ decision: "accept" })
      expect(yield* alpha.channel.ask(command)).toEqual({ decision: "accept" })

      yield* update({ runtimeMode: "approval-required" })
      yield* open(command)
      yield* Effect.all([thread.respond("decline"), alpha.complete, thread.idle])
      expect(yield* heddle.log).not.toContain("run.interrupt_requested")
    }),
  )

  it.scoped("leaves a question open", () =>
    Effect.gen(function* () {
      const { thread, alpha, update, open } = yield* running()
      const asking = yield* open({ kind: "question", questions: [] })
      yield* update({ runtimeMode: "full-access" })
      expect(yield* thread.statuses).toEqual(["waiting"])
      yield* thread.respond("decline")
      expect(yield* Fiber.join(asking)).toEqual({ decision: "decline" })
      yield* Effect.zipRight(alpha.complete, thread.idle)
    }),
  )

  it.scoped("that still waits for its turn is what its session opens with", () =>
    Effect.gen(function* () {
      const heddle = yield* startWorld({ limits: { concurrentRuns: 1 } })
      const first = yield* heddle.begin(yield* heddle.thread(), "alpha")
      const thread = yield* heddle.thread([], { threadId: "second", runtimeMode: "full-access" })
      yield* thread.post("beta")
      yield* heddle.dispatch({ type: "thread.update", threadId: thread.id, interactionMode: "plan" })
      yield* first.complete
      const beta = yield* heddle.puppet.nextTurn
      expect(beta.settings.interactionMode).toBe("plan")
      yield* Effect.zipRight(beta.complete, thread.idle)
      expect(yield* thread.statuses).toEqual(["completed"])
    }),
  )

  it.scoped("whose session is just opening with a looser one never sends the prompt", () =>
    Effect.gen(function* () {
      const heddle = yield* startWorld()
      const thread = yield* heddle.thread([], { runtimeMode: "full-access" })
      heddle.puppet.quirks.onOpen = heddle.dispatch({
        type: "thread.update",
        threadId: thread.id,
        interactionMode: "plan",
      })
      expect(yield* thread.send("alpha")).toMatchObject({ status: "interrupted" })
    }),
  )
})

it.scoped("closes an idle session that a stricter mode would not hold, with whatever it left running", () =>
  Effect.gen(function* () {
    const { heddle, thread, alpha, update } = yield* running({ runtimeMode: "auto-accept-edits" })
    yield* Effect.zipRight(alpha.complete, thread.idle)
    const sessionsAfter = (runtimeMode: string) => Effect.map(update({ runtimeMode }), heddle.puppet.openSessions)
    expect([yield* sessionsAfter("full-access"), yield* sessionsAfter("approval-required")]).toEqual([1, 0])
  }),
)

it.scoped("auto-accept-edits lets through only ordinary edits in the folder, and commands that only read", () =>
  Effect.gen(function* () {
    const { heddle, thread, alpha, open } = yield* running({ runtimeMode: "auto-accept-edits" })
    mkdirSync(join(heddle.folder, ".git"))
    symlinkSync(".git", join(heddle.folder, "inner"))
    symlinkSync(heddle.data, join(heddle.folder, "outer"))
    symlinkSync("../missing", join(heddle.folder, "dangling"))
    expect(yield* alpha.channel.ask(edit("new/a.txt"))).toEqual({ decision: "accept" })
    expect(yield* alpha.channel.ask(command, { onlyReads: true })).toEqual({ decision: "accept" })

    const paths = ["../a", ".git/config", "inner/config", "outer/a", "outer/../a", "dangling"]
    const more = [command, { ...edit("a"), reason: "It is special." }, { ...edit("a"), access: [{ kind: "write" }] }]
    for (const ask of [...paths.map(edit), ...more]) yield* Effect.zipRight(open(ask), thread.respond("decline"))
    expect((yield* thread.get).requests).toHaveLength(paths.length + more.length)
    yield* Effect.zipRight(alpha.complete, thread.idle)
  }),
)

it.scoped("gives a secret answer to the driver, and keeps it from the store even if the model repeats it", () =>
  Effect.gen(function* () {
    const { heddle, thread, alpha, open } = yield* running()
    const question = { question: "Which?", options: [], multiSelect: false }
    const questions = [
      { id: "key", ...question, isSecret: true },
      { id: "user", ...question },
    ]
    const asking = yield* open({ kind: "question", questions })
    // It also spells a part of an item's type, which must stay whole.
    const answers = { key: ["hunter2", "message"], user: ["ada"] }
    const requestId = "source:run:1:request:1"
    const respond = heddle.dispatch({
      type: "request.respond",
      commandId: "r",
      threadId: thread.id,
      requestId,
      answers,
    })
    expect(yield* respond).toEqual(yield* respond)
    expect(yield* Fiber.join(asking)).toEqual({ answers })
    yield* Effect.all([alpha.complete, thread.idle])

    const fork = yield* thread.fork()
    const beta = yield* heddle.begin(fork, "beta")
    yield* Effect.all([beta.channel.finish("a", reply("It is hunter2.")), beta.complete])
    expect(linesOf(yield* fork.idle).at(-1)).toBe("It is [secret].")
    expect(yield* heddle.log).toContain('"answers":{"key":["[secret]"],"user":["ada"]}')
    expect(yield* heddle.log).not.toContain("hunter2")
  }),
)
