import { readdirSync } from "node:fs"
import { join } from "node:path"
import { describe, expect, it } from "@effect/vitest"
import { LIMITS, tokenUsage } from "@heddle/contracts"
import type { TestThread } from "@heddle/testkit"
import * as Chunk from "effect/Chunk"
import * as Effect from "effect/Effect"
import * as Fiber from "effect/Fiber"
import * as Stream from "effect/Stream"
import { select, storeOf } from "../store/access.ts"
import { forkIsolated, readFiles, startWithFiles } from "./folder.ts"
import { linesOf, onPuppet, reply, startWorld, type World } from "./world.ts"

const remove = (heddle: World, { id }: TestThread) => heddle.dispatch({ type: "thread.delete", threadId: id })

/** The words that start with SECRET anywhere in the store. */
const secretsOnDisk = (heddle: World): ReadonlyArray<string> =>
  [
    ...new Set(
      storeOf(heddle)
        .everything()
        .match(/SECRET-[a-z]+!/g),
    ),
  ].sort()

const runsWithSnapshots = (heddle: World) =>
  select(
    storeOf(heddle),
    `SELECT id FROM runs WHERE coalesce(snapshot_before, snapshot_after) IS NOT NULL
    UNION SELECT run_id FROM "overlaps" WHERE snapshot IS NOT NULL ORDER BY 1`,
  ).pipe(Effect.map(([rows]) => rows.map(({ id }) => id)))

const attached = (text: string) => ({
  attachments: [{ name: "notes.txt", mimeType: "text/plain", data: Buffer.from(text).toString("base64") }],
})

describe("thread.delete", () => {
  it.scoped("is refused while the thread is busy", () =>
    Effect.gen(function* () {
      const heddle = yield* startWorld()
      const thread = yield* heddle.thread()
      yield* heddle.begin(thread, "alpha")

      yield* heddle.refuses(remove(heddle, thread), "ThreadBusy", "threadId")
    }),
  )

  it.scoped("hides the thread for good, closes its session, and answers a repeat as before", () =>
    Effect.gen(function* () {
      const heddle = yield* startWorld()
      const thread = yield* heddle.played("alpha")
      const threadId = thread.id
      const command = { type: "thread.delete", commandId: "once", threadId } as const
      expect(heddle.puppet.openSessions()).toBe(1)
      const receipt = yield* heddle.api.dispatch(command)
      expect(heddle.puppet.openSessions()).toBe(0)
      yield* heddle.restart

      expect(yield* heddle.api.dispatch(command)).toEqual(receipt)
      expect((yield* heddle.api["shell.get"]({})).threads).toEqual([])
      const { api } = heddle
      for (const call of [
        thread.get,
        thread.idle,
        thread.post("beta"),
        thread.rollback({ toRun: 0 }),
        remove(heddle, thread),
        api["events.read"]({ threadId }),
        api["thread.diff"]({ threadId }),
      ]) {
        yield* heddle.refuses(call, "ThreadNotFound", "threadId")
      }
      yield* heddle.refuses(thread.fork(), "ThreadNotFound", "sourceThreadId")
      yield* heddle.refuses(
        heddle.dispatch({ type: "thread.create", threadId, ...onPuppet }),
        "ThreadExists",
        "threadId",
      )
    }),
  )

  it.scoped("tells the subscribers of the shell and of the thread", () =>
    Effect.gen(function* () {
      const heddle = yield* startWorld()
      const thread = yield* heddle.thread([], { title: "Plan" })
      const shell = yield* Stream.toPull(heddle.api["shell.subscribe"]({}))
      const frames = yield* Stream.toPull(heddle.api["thread.subscribe"]({ threadId: thread.id }))
      yield* Effect.all([shell, frames])
      yield* remove(heddle, thread)

      expect(Chunk.toArray(yield* shell)).toMatchObject([{ id: thread.id, status: "deleted", title: null }])
      expect(Chunk.toArray(yield* frames)).toMatchObject([{ event: { type: "thread.deleted" } }])
      expect(yield* Effect.flatten(Effect.flip(frames))).toMatchObject({ _tag: "ThreadNotFound" })
    }),
  )

  it.scoped("takes every kind of content out of the files, and leaves the cost", () =>
    Effect.gen(function* () {
      const { heddle, write, edit } = yield* startWithFiles()
      const settings = { title: "SECRET-title!", instructions: "SECRET-instructions!", projectId: "SECRET-project!" }
      const thread = yield* heddle.thread([], { threadId: "doomed", ...settings })
      yield* heddle.dispatch({ type: "thread.update", threadId: thread.id, title: "SECRET-renamed!" })
      const { channel, complete } = yield* heddle.begin(thread, "SECRET-prompt!", attached("SECRET-attachment!"))
      const padding = "x".repeat(LIMITS.inlineOutputCharacters)
      const output = `${padding}SECRET-output!${padding}`
      yield* channel.finish("call", { type: "tool_call", name: "shell", input: "SECRET-input!", output })
      yield* channel.finish("reply", reply("SECRET-reply!"))
      yield* channel.usage({
        model: "m",
        usage: tokenUsage({ input: 7 }),
        cost: { picoUsd: 5_000_000_000n, estimated: false },
      })
      const asking = yield* Effect.fork(channel.ask({ kind: "command", command: "SECRET-request!" }))
      yield* heddle.api["shell.subscribe"]({}).pipe(
        Stream.filter(({ status }) => status === "waiting"),
        Stream.runHead,
      )
      yield* thread.respond("accept")
      yield* Effect.all([Fiber.join(asking), complete, thread.idle])
      yield* edit(thread, { "SECRET-path!": "agent" })
      write({ "SECRET-path!": "person" })
      yield* thread.rollback({ toRun: 1, force: true })
      const cost = yield* heddle.api["cost.get"]({})
      expect([secretsOnDisk(heddle).length, cost.total.costUsd]).toEqual([11, 0.005])

      yield* remove(heddle, thread)
      expect(secretsOnDisk(heddle)).toEqual([])
      expect(yield* runsWithSnapshots(heddle)).toEqual([])
      expect(yield* heddle.api["cost.get"]({})).toEqual(cost)
    }),
  )

  it.scoped("leaves no trace of threads whose rows lie among each other's, and move as the others go", () =>
    Effect.gen(function* () {
      const heddle = yield* startWorld()
      const threads = yield* Effect.forEach([..."abcdef"], (threadId) => heddle.thread([], { threadId }))
      const turns = yield* Effect.forEach(threads, (thread) => heddle.begin(thread, "alpha"))
      yield* Effect.forEach(
        turns,
        ({ channel, settings, complete }, at) =>
          Effect.gen(function* () {
            for (let index = 0; index < 60; index += 1) {
              const text = `SECRET-${settings.threadId}! `.repeat(1 + (((index + at) ** 2 * 37) % 150))
              yield* channel.finish(`${index}`, reply(text))
            }
            yield* complete
          }),
        { concurrency: "unbounded" },
      )

      for (const [at, thread] of threads.entries()) {
        yield* Effect.zipRight(thread.idle, remove(heddle, thread))
        expect(secretsOnDisk(heddle)).toEqual(threads.slice(at + 1).map(({ id }) => `SECRET-${id}!`))
      }
    }),
  )

  it.scoped("keeps what a living fork inherits, until the last such fork goes", () =>
    Effect.gen(function* () {
      const heddle = yield* startWorld()
      const source = yield* heddle.thread([], { instructions: "SECRET-inherited!" })
      yield* heddle.play(source, "SECRET-first!", attached("SECRET-attachment!"))
      yield* heddle.play(source, "SECRET-second!")
      yield* heddle.play(source, "SECRET-third!", attached("SECRET-unshared!"))
      const fork = yield* source.fork({ atRun: 2 })
      yield* heddle.play(fork, "SECRET-forked!")
      const last = yield* fork.fork({ atRun: 1, of: source })
      const view = (yield* fork.get).visibleTurnItems
      const shared = ["SECRET-attachment!", "SECRET-first!", "SECRET-inherited!"]

      yield* remove(heddle, source)
      expect((yield* fork.get).visibleTurnItems).toEqual(view)
      expect(secretsOnDisk(heddle)).toEqual([...shared, "SECRET-forked!", "SECRET-second!"].sort())
      yield* remove(heddle, fork)
      expect(secretsOnDisk(heddle)).toEqual(shared)
      yield* heddle.verify

      heddle.puppet.refuse.add("fork")
      expect((yield* heddle.play(last, "next")).history).toEqual([
        expect.stringMatching(/SECRET-first.*SECRET-attachment/s),
      ])
      yield* remove(heddle, last)
      expect(secretsOnDisk(heddle)).toEqual([])
      expect(yield* runsWithSnapshots(heddle)).toEqual([])
    }),
  )

  it.scoped("keeps a fork's rollback, diff and native fork, also over files that only a rolled-back run wrote", () =>
    Effect.gen(function* () {
      const { heddle, thread, edit } = yield* startWithFiles()
      yield* edit(thread, { "a.txt": "one" })
      yield* edit(thread, { "b.txt": "two" })
      yield* thread.rollback({ toRun: 1, restoreFiles: false })
      yield* edit(thread, { "c.txt": "three" })
      const fork = yield* forkIsolated(heddle, thread, "copy")
      yield* edit(thread, { "d.txt": "four" })
      yield* remove(heddle, thread)

      expect(yield* runsWithSnapshots(heddle)).toEqual(["source:run:1", "source:run:2", "source:run:3"])
      const { files } = yield* heddle.api["thread.diff"]({ threadId: fork.id, to: "source:checkpoint:3" })
      expect(files).toMatchObject([{ path: "c.txt" }])
      const erased = heddle.api["thread.diff"]({ threadId: fork.id, to: "source:checkpoint:4" })
      yield* heddle.refuses(erased, "CheckpointNotFound", "to")
      yield* fork.rollback({ toRun: 1, of: thread })
      expect(readFiles(fork.folder)).toEqual({ "a.txt": "one" })
      yield* heddle.play(fork, "next")
      expect(linesOf(yield* fork.get)).toEqual(["edit", "fork", "next"])
      expect(heddle.puppet.opened.at(-1)).toBe("fork")
    }),
  )

  it.scoped("does not let a neighbour's rollback take the deleted thread's work for its own", () =>
    Effect.gen(function* () {
      const { heddle, thread, edit } = yield* startWithFiles()
      const other = yield* heddle.thread([], { threadId: "other" })
      const turn = yield* heddle.begin(thread, "wait")
      yield* edit(other, { "theirs.txt": "theirs" })
      yield* Effect.zipRight(turn.complete, thread.idle)
      yield* remove(heddle, other)

      yield* heddle.refuses(thread.rollback({ toRun: 0 }), "RollbackConflict", "force")
      yield* remove(heddle, thread)
      expect(yield* runsWithSnapshots(heddle)).toEqual([])
    }),
  )

  it.scoped("never erases the history of a fork that is being made", () =>
    Effect.gen(function* () {
      const filling = yield* Effect.makeLatch()
      const deleted = yield* Effect.makeLatch()
      const { heddle, thread, edit } = yield* startWithFiles((real) => ({
        fill: (folder, snapshot) => Effect.zipRight(filling.open, deleted.whenOpen(real.fill(folder, snapshot))),
      }))
      yield* edit(thread, { "a.txt": "one" })
      const forking = yield* Effect.fork(Effect.flip(forkIsolated(heddle, thread, "copy")))
      yield* Effect.all([filling.await, remove(heddle, thread), deleted.open])

      expect(yield* Fiber.join(forking)).toMatchObject({ _tag: "ThreadNotFound", field: "sourceThreadId" })
      expect(readdirSync(join(heddle.data, "folders"))).toEqual([])
    }),
  )
})
