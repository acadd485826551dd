import { execFileSync } from "node:child_process"
import { join } from "node:path"
import { describe, expect, it } from "@effect/vitest"
import { scratchFolder } from "@heddle/testkit"
import * as Effect from "effect/Effect"
import { readFiles, startWithFiles, writeFiles } from "./folder.ts"

describe("a rollback's files", () => {
  it.scoped("are those that its runs changed, and an undo brings them back", () =>
    Effect.gen(function* () {
      const { heddle, thread, edit, write, files } = yield* startWithFiles()
      write({ changed: "0", removed: "0" })
      yield* edit(thread, { changed: "1" })
      write({ person: "between turns" })
      yield* edit(yield* heddle.thread([], { threadId: "other" }), { other: "another thread's" })
      const { checkpoints } = yield* edit(thread, { changed: "2", removed: null, added: "2" })
      const bystanders = { person: "between turns", other: "another thread's" }

      expect(checkpoints.at(-1)?.files).toEqual([
        { path: "added", kind: "added" },
        { path: "changed", kind: "modified" },
        { path: "removed", kind: "deleted" },
      ])
      yield* thread.rollback({ toRun: 0 })
      expect(files()).toEqual({ ...bystanders, changed: "0", removed: "0" })
      yield* thread.rollback({ toRun: 2 })
      expect(files()).toEqual({ ...bystanders, changed: "2", added: "2" })
    }),
  )

  it.scoped("cross from one branch to another", () =>
    Effect.gen(function* () {
      const { thread, edit, files } = yield* startWithFiles()
      yield* edit(thread, { trunk: "1" })
      yield* edit(thread, { left: "2" })
      yield* thread.rollback({ toRun: 1 })
      yield* edit(thread, {})
      yield* edit(thread, { right: "4", trunk: "4" })
      yield* thread.rollback({ toRun: 2 })

      expect(files()).toEqual({ trunk: "1", left: "2" })
    }),
  )

  it.scoped("overwrite a later edit only by force, and the preview says so first", () =>
    Effect.gen(function* () {
      const { heddle, thread, edit, write, files } = yield* startWithFiles()
      yield* edit(thread, { a: "agent", b: "agent" })
      write({ a: "person" })

      expect(
        yield* heddle.api["checkpoint.preview"]({ threadId: thread.id, checkpointId: "source:checkpoint:0" }),
      ).toEqual({
        files: [
          { path: "a", kind: "deleted" },
          { path: "b", kind: "deleted" },
        ],
        conflicts: ["a"],
        reason: 'Something else has changed "a".',
        leftAlone: [],
      })
      expect(yield* heddle.refuses(thread.rollback({ toRun: 0 }), "RollbackConflict", "force")).toMatchObject({
        paths: ["a"],
      })
      expect(files()).toEqual({ a: "person", b: "agent" })
      yield* thread.rollback({ toRun: 0, force: true })
      expect(files()).toEqual({})
    }),
  )

  it.scoped("can be left, and restored later together with those of the runs since", () =>
    Effect.gen(function* () {
      const { thread, edit, files } = yield* startWithFiles()
      yield* edit(thread, { a: "1" })
      yield* edit(thread, { a: "2" })
      yield* thread.rollback({ toRun: 1, restoreFiles: false })
      expect([yield* thread.statuses, files()]).toEqual([["completed", "rolled_back"], { a: "2" }])

      yield* edit(thread, { b: "3" })
      yield* thread.rollback({ toRun: 1 })
      expect(files()).toEqual({ a: "1" })
    }),
  )

  it.scoped("need force where they are an inherited run's, and not where they are the fork's own", () =>
    Effect.gen(function* () {
      const { heddle, thread, edit, files } = yield* startWithFiles()
      yield* edit(thread, { inherited: "1" })
      const fork = yield* thread.fork()
      yield* edit(fork, { own: "1" })
      yield* fork.rollback({ toRun: 0 })
      expect(files()).toEqual({ inherited: "1" })

      yield* heddle.refuses(fork.rollback({ toRun: 0, of: thread }), "RollbackConflict", "force")
      yield* fork.rollback({ toRun: 0, of: thread, force: true })
      expect(files()).toEqual({})
      yield* fork.rollback({ toRun: 1 })
      expect(files()).toEqual({ inherited: "1", own: "1" })
    }),
  )

  it.scoped("include those of a run that a crash cut off", () =>
    Effect.gen(function* () {
      const { heddle, thread, write, files } = yield* startWithFiles()
      yield* heddle.begin(thread, "alpha")
      write({ half: "done" })
      yield* heddle.crash
      yield* thread.rollback({ toRun: 0 })

      expect(files()).toEqual({})
    }),
  )

  it.scoped("are not written into a folder that the thread moved to later", () =>
    Effect.gen(function* () {
      const { heddle, thread, edit } = yield* startWithFiles()
      yield* edit(thread, { a: "1" })
      yield* heddle.dispatch({ type: "thread.update", threadId: thread.id, worktreePath: yield* scratchFolder })

      yield* heddle.refuses(thread.rollback({ toRun: 0 }), "FilesNotRestorable", "restoreFiles")
    }),
  )

  it.scoped("leave no trace in the user's repository", () =>
    Effect.gen(function* () {
      const { heddle, thread, edit, write } = yield* startWithFiles()
      const env = { PATH: process.env.PATH, HOME: heddle.folder }
      write({ staged: "0" })
      for (const args of [
        ["init", "-q"],
        ["add", "staged"],
      ])
        execFileSync("git", args, { cwd: heddle.folder, env })
      const before = readFiles(heddle.folder)
      yield* edit(thread, { staged: "1", added: "1" })
      yield* thread.rollback({ toRun: 0 })

      expect(readFiles(heddle.folder)).toEqual(before)
    }),
  )
})

it.scoped("a thread without a folder gets a private one, whatever its id, which its forks share", () =>
  Effect.gen(function* () {
    const { heddle } = yield* startWithFiles()
    const thread = yield* heddle.thread([], { threadId: "../up", worktreePath: undefined })
    const turn = yield* heddle.begin(thread, "alpha")
    const { cwd } = turn.settings
    writeFiles(cwd, { a: "1" })
    yield* Effect.zipRight(turn.complete, thread.idle)

    expect(join(cwd, "..")).toBe(join(heddle.data, "folders"))
    expect((yield* (yield* thread.fork()).get).thread.worktreePath).toBe(cwd)
    yield* thread.rollback({ toRun: 0 })
    expect(readFiles(cwd)).toEqual({})
  }),
)
