import { rmSync } from "node:fs"
import { describe, expect, it } from "@effect/vitest"
import { drain, scratchFolder } from "@heddle/testkit"
import * as Effect from "effect/Effect"
import * as Fiber from "effect/Fiber"
import * as Layer from "effect/Layer"
import { SnapshotError, Snapshots } from "../../src/workspace/Snapshots.ts"
import { startWithFiles, writeFiles } from "./folder.ts"
import { linesOf, onEcho, startWorld, stillFolder } from "./world.ts"

const diskFull = new SnapshotError({ message: "The disk is full. Make room." })
const faults = { fails: Effect.fail(diskFull), throws: Effect.dieMessage("Bug") }
const edited = { a: "1", b: "1" }

describe("a capture", () => {
  for (const [how, fault] of Object.entries(faults)) {
    it.scoped.each(["before", "after"])(
      `that ${how} %s a run leaves a notice, and only the conversation to roll back`,
      (when) =>
        Effect.gen(function* () {
          let count = 0
          const capture = (folder: string) =>
            ++count === (when === "before" ? 1 : 2) ? fault : stillFolder.capture(folder)
          const heddle = yield* startWorld({ snapshots: Layer.succeed(Snapshots, { ...stillFolder, capture }) })
          const thread = yield* heddle.played("alpha")
          const after = yield* thread.get

          expect(linesOf(after)).toEqual(["alpha", "notice: files_not_captured"])
          expect(after).toMatchObject({
            runs: [{ status: "completed" }],
            checkpoints: [{}, { status: "conversation_only" }],
          })
          yield* heddle.refuses(thread.rollback({ toRun: 0 }), "FilesNotRestorable", "restoreFiles")
          yield* thread.rollback({ toRun: 0, restoreFiles: false })
          expect(yield* thread.prompts).toEqual([])
        }),
    )
  }

  it.scoped("names the files that were too large for it", () =>
    Effect.gen(function* () {
      const capture = () => Effect.succeed({ snapshot: "still", oversized: ["video.mp4"] })
      const heddle = yield* startWorld({ snapshots: Layer.succeed(Snapshots, { ...stillFolder, capture }) })

      expect((yield* (yield* heddle.played("alpha")).get).turnItems[1]).toMatchObject({
        code: "files_too_large",
        text: expect.stringContaining("video.mp4"),
      })
    }),
  )
})

describe("a restore", () => {
  /** The first `count` writes to the folder remove one file and then meet the fault. */
  const stoppingHalfWay = (count: number, fault: Effect.Effect<never, SnapshotError>) => {
    let applied = 0
    return startWithFiles((real) => ({
      apply: (folder, step) =>
        Effect.suspend(() => {
          applied += 1
          if (applied === 1) writeFiles(folder, { a: null })
          return applied <= count ? fault : real.apply(folder, step)
        }),
    })).pipe(Effect.tap(({ thread, edit }) => edit(thread, edited)))
  }

  for (const [how, fault] of Object.entries(faults)) {
    it.scoped(`that ${how} half-way moves neither files nor head, and can be tried again`, () =>
      Effect.gen(function* () {
        const { thread, files } = yield* stoppingHalfWay(1, fault)

        expect((yield* Effect.flip(thread.rollback({ toRun: 0 })))._tag).toBe("RestoreFailed")
        expect([yield* thread.statuses, files()]).toEqual([["completed"], edited])
        yield* thread.rollback({ toRun: 0 })
        expect([yield* thread.statuses, files()]).toEqual([["rolled_back"], {}])
      }),
    )
  }

  it.scoped("that a crash cuts off is put back at the next start", () =>
    Effect.gen(function* () {
      const [reached, crashed] = [yield* Effect.makeLatch(), yield* Effect.makeLatch()]
      // The engine that is going down fails to write twice: it neither finishes nor reverts.
      const hang = Effect.zipRight(reached.open, crashed.whenOpen(faults.fails))
      const { heddle, thread, files } = yield* stoppingHalfWay(2, hang)
      yield* Effect.fork(thread.rollback({ toRun: 0 }))
      yield* reached.await
      const crash = yield* Effect.fork(heddle.crash)
      yield* Effect.all([drain, crashed.open, Fiber.join(crash)])

      expect([yield* thread.statuses, files()]).toEqual([["completed"], edited])
    }),
  )

  it.scoped("that cannot be put back lets no run start until it has been", () =>
    Effect.gen(function* () {
      const { thread, files } = yield* stoppingHalfWay(3, faults.fails)
      yield* Effect.flip(thread.rollback({ toRun: 0 }))

      expect((yield* Effect.flip(thread.post("beta", onEcho)))._tag).toBe("RestoreFailed")
      expect((yield* thread.send("beta", onEcho)).status).toBe("completed")
      expect(files()).toEqual(edited)
    }),
  )

  it.scoped("whose folder has gone for good does not trap the thread", () =>
    Effect.gen(function* () {
      const { heddle, thread } = yield* stoppingHalfWay(Number.POSITIVE_INFINITY, faults.fails)
      yield* Effect.flip(thread.rollback({ toRun: 0 }))
      rmSync(heddle.folder, { recursive: true })
      yield* heddle.restart

      yield* heddle.dispatch({ type: "thread.archive", threadId: thread.id })
      yield* heddle.dispatch({ type: "thread.unarchive", threadId: thread.id })
      yield* heddle.dispatch({ type: "thread.update", threadId: thread.id, worktreePath: yield* scratchFolder })
      expect((yield* thread.send("beta", onEcho)).status).toBe("completed")
    }),
  )
})
