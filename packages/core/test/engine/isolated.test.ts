import { execFileSync } from "node:child_process"
import { existsSync, readdirSync } from "node:fs"
import { join } from "node:path"
import { describe, expect, it } from "@effect/vitest"
import * as Effect from "effect/Effect"
import { ProviderNotLoggedIn } from "../../src/provider/errors.ts"
import { SnapshotError } from "../../src/workspace/Snapshots.ts"
import { forkIsolated, readFiles, startWithFiles, writeFiles } from "./folder.ts"
import { transfersOf, type World } from "./world.ts"

const git = (cwd: string, ...args: ReadonlyArray<string>): string =>
  execFileSync("git", ["-c", "user.name=Test", "-c", "user.email=test@example.com", ...args], {
    cwd,
    encoding: "utf8",
    env: { PATH: process.env.PATH, GIT_CONFIG_NOSYSTEM: "1" },
  }).trim()

const privateFolders = ({ data }: World) =>
  existsSync(join(data, "folders")) ? readdirSync(join(data, "folders")) : []

const withTwoRuns = Effect.gen(function* () {
  const world = yield* startWithFiles()
  world.write({ "mine.txt": "mine" })
  yield* world.edit(world.thread, { "a.txt": "one" })
  yield* world.edit(world.thread, { "a.txt": "two", "b.txt": "two" })
  return world
})

describe("an isolated fork", () => {
  it.scoped("has the files of its fork point, and its native fork works there", () =>
    Effect.gen(function* () {
      const { heddle, thread, files } = yield* withTwoRuns
      const before = files()
      const fork = yield* forkIsolated(heddle, thread, "copy", 1)
      expect(readFiles(fork.folder)).toEqual({ "mine.txt": "mine", "a.txt": "one" })
      yield* heddle.restart

      const turn = yield* heddle.play(fork, "go on")
      expect(turn.settings.cwd).toBe(fork.folder)
      expect(transfersOf(yield* fork.get)).toEqual(["fork: native_fork"])
      expect((yield* fork.get).thread.branch).toBeNull()
      expect(files()).toEqual(before)
    }),
  )

  it.scoped("of a repository is a worktree on a branch of its own, with the uncommitted files", () =>
    Effect.gen(function* () {
      const { heddle, thread, write, edit } = yield* startWithFiles()
      write({ "gone.txt": "old", "kept.txt": "old" })
      git(heddle.folder, "init", "-q")
      git(heddle.folder, "add", ".")
      git(heddle.folder, "commit", "-qm", "Start")
      yield* edit(thread, { "gone.txt": null, "new.txt": "new" })

      const fork = yield* forkIsolated(heddle, thread, "copy")
      expect((yield* fork.get).thread.branch).toBe("heddle/copy")
      expect(git(fork.folder, "branch", "--show-current")).toBe("heddle/copy")
      expect(git(fork.folder, "status", "--short")).toBe("D gone.txt\n?? new.txt")
    }),
  )

  it.scoped("at the start has the folder as the first run found it, or as it is if nothing has run", () =>
    Effect.gen(function* () {
      const { heddle, thread, write, edit } = yield* startWithFiles()
      write({ "mine.txt": "first" })
      const early = yield* forkIsolated(heddle, thread, "early")
      write({ "mine.txt": "second" })
      yield* edit(thread, { "a.txt": "one" })
      write({ "mine.txt": "third" })
      const late = yield* forkIsolated(heddle, thread, "late", 0)

      expect([readFiles(early.folder), readFiles(late.folder)]).toEqual([
        { "mine.txt": "first" },
        { "mine.txt": "second" },
      ])
    }),
  )

  it.scoped("at a run that never reached its provider has the files of the run before", () =>
    Effect.gen(function* () {
      const { heddle, thread, write, files } = yield* withTwoRuns
      const before = files()
      yield* heddle.restart
      heddle.puppet.quirks.onOpen = new ProviderNotLoggedIn({ message: "Not logged in. Log in." })
      expect((yield* thread.send("fails")).status).toBe("failed")
      write({ "later.txt": "later" })

      expect(readFiles((yield* forkIsolated(heddle, thread, "copy", 3)).folder)).toEqual(before)
    }),
  )

  it.scoped("rolls back into inherited history in its own folder, without force, as does a copy of it", () =>
    Effect.gen(function* () {
      const { heddle, thread, files, edit } = yield* withTwoRuns
      const before = files()
      const fork = yield* forkIsolated(heddle, thread, "copy")
      yield* edit(fork, { "c.txt": "three" })
      const second = yield* forkIsolated(heddle, fork, "second")

      yield* fork.rollback({ toRun: 1, of: thread })
      yield* second.rollback({ toRun: 0, of: thread })
      expect(readFiles(fork.folder)).toEqual({ "mine.txt": "mine", "a.txt": "one" })
      expect(readFiles(second.folder)).toEqual({ "mine.txt": "mine" })
      yield* fork.rollback({ toRun: 1 })
      expect(readFiles(fork.folder)).toEqual({ ...before, "c.txt": "three" })
      expect(files()).toEqual(before)
    }),
  )

  it.scoped("still refuses to overwrite what a person wrote in its folder", () =>
    Effect.gen(function* () {
      const { heddle, thread } = yield* withTwoRuns
      const fork = yield* forkIsolated(heddle, thread, "copy")
      writeFiles(fork.folder, { "b.txt": "by hand" })

      const error = yield* heddle.refuses(fork.rollback({ toRun: 1, of: thread }), "RollbackConflict", "force")
      expect(error).toMatchObject({ paths: ["b.txt"] })
    }),
  )

  it.scoped("shares its folder with a shared fork, which needs force there", () =>
    Effect.gen(function* () {
      const { heddle, thread, files } = yield* withTwoRuns
      const before = files()
      const fork = yield* forkIsolated(heddle, thread, "copy")
      const shared = yield* fork.fork()

      yield* heddle.refuses(shared.rollback({ toRun: 1, of: thread }), "RollbackConflict", "force")
      yield* shared.rollback({ toRun: 1, of: thread, force: true })
      expect(readFiles(fork.folder)).toEqual({ "mine.txt": "mine", "a.txt": "one" })
      expect(files()).toEqual(before)
    }),
  )

  it.scoped("under a taken id leaves that thread's folder alone", () =>
    Effect.gen(function* () {
      const { heddle, thread } = yield* withTwoRuns
      const fork = yield* forkIsolated(heddle, thread, "copy", 1)

      yield* heddle.refuses(forkIsolated(heddle, thread, "copy"), "ThreadExists", "targetThreadId")
      expect(readFiles(fork.folder)).toEqual({ "mine.txt": "mine", "a.txt": "one" })
    }),
  )

  it.scoped("that cannot be filled leaves no thread and no folder", () =>
    Effect.gen(function* () {
      const { heddle, thread, edit } = yield* startWithFiles(() => ({
        fill: () => new SnapshotError({ message: "The disk is full. Free some space." }),
      }))
      yield* edit(thread, { "a.txt": "one" })

      expect(yield* Effect.flip(forkIsolated(heddle, thread, "copy"))).toMatchObject({ _tag: "WorkspaceFailed" })
      expect((yield* heddle.api["shell.get"]({})).threads.map(({ id }) => id)).toEqual(["source"])
      expect(privateFolders(heddle)).toEqual([])
    }),
  )

  it.scoped("is refused at a run without a snapshot", () =>
    Effect.gen(function* () {
      const { heddle, thread, edit } = yield* startWithFiles(() => ({
        capture: () => new SnapshotError({ message: "Too many files. Ignore some." }),
      }))
      yield* edit(thread, { "a.txt": "one" })

      yield* heddle.refuses(forkIsolated(heddle, thread, "copy", 1), "SnapshotMissing", "sourcePoint")
      expect(privateFolders(heddle)).toEqual([])
    }),
  )
})
