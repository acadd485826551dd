import { describe, expect, it } from "@effect/vitest"
import type { RestoreFiles } from "@heddle/contracts"
import { scratchFolder } from "@heddle/testkit"
import * as Effect from "effect/Effect"
import { type Files, startWithFiles } from "./folder.ts"

/** A run makes its changes, a person makes theirs, and a rollback is forced over both. */
const forcedOver = (start: Files, run: Files, person: Files) =>
  Effect.gen(function* () {
    const world = yield* startWithFiles()
    const { heddle, thread } = world
    const threadId = thread.id
    world.write(start)
    yield* world.edit(thread, run)
    world.write(person)
    yield* thread.rollback({ toRun: 0, force: true })

    const list = (page: { limit?: number; before?: number } = {}) =>
      Effect.map(heddle.api["files.saved"]({ threadId, ...page }), ({ saved }) => saved)
    const newestId = Effect.map(Effect.suspend(list), ([newest]) => newest?.id ?? 0)
    const savedId = yield* newestId
    const restore = (fields: Partial<RestoreFiles> = {}) =>
      heddle.dispatch({ type: "files.restore", threadId, savedId, ...fields })
    return { ...world, list, newestId, restore }
  })

const forced = forcedOver({ a: "0", b: "0" }, { a: "1", b: "1", own: "1" }, { a: "person", b: null })

describe("what a forced rollback overwrote", () => {
  it.scoped("comes back without the run's own changes or the conversation, also after a restart", () =>
    Effect.gen(function* () {
      const { heddle, thread, list, restore, write, files } = yield* forced
      write({ later: "person" })
      yield* heddle.restart
      expect(yield* list()).toMatchObject([{ cause: "rollback", paths: ["a", "b"] }])
      yield* restore()

      expect([files(), yield* thread.statuses]).toEqual([{ a: "person", later: "person" }, ["rolled_back"]])
    }),
  )

  it.scoped("comes back a path at a time, and once for each command id", () =>
    Effect.gen(function* () {
      const { restore, write, files } = yield* forced
      const receipt = yield* restore({ paths: ["a"], commandId: "once" })
      expect(files()).toEqual({ a: "person", b: "0" })
      write({ a: "0" })

      expect([yield* restore({ paths: ["a"], commandId: "once" }), files()]).toEqual([receipt, { a: "0", b: "0" }])
    }),
  )

  it.scoped("overwrites a later edit only by force, and saves that in turn", () =>
    Effect.gen(function* () {
      const { heddle, list, newestId, restore, write, files } = yield* forced
      write({ a: "later" })
      expect(yield* heddle.refuses(restore(), "RestoreConflict", "force")).toMatchObject({ paths: ["a"] })
      expect(files()).toEqual({ a: "later", b: "0" })
      yield* restore({ force: true })
      expect(files()).toEqual({ a: "person" })

      const savedId = yield* newestId
      expect(yield* list({ limit: 1 })).toMatchObject([{ id: savedId, cause: "restore" }])
      expect(yield* list({ before: savedId })).toMatchObject([{ cause: "rollback" }])
      yield* restore({ savedId })
      expect(files()).toEqual({ a: "later", b: "0" })
    }),
  )

  it.scoped("needs force while another thread runs, and is then not taken for that thread's change", () =>
    Effect.gen(function* () {
      const { heddle, thread, restore } = yield* forced
      const fork = yield* thread.fork()
      const turn = yield* heddle.begin(fork, "work")
      yield* heddle.refuses(restore(), "RestoreConflict", "force")
      yield* Effect.all([restore({ force: true }), turn.complete, fork.idle])

      expect(yield* Effect.flip(fork.rollback({ toRun: 0 }))).toMatchObject({ paths: ["a", "b"] })
    }),
  )

  it.scoped("comes back where the rollback put a file in its folder's place", () =>
    Effect.gen(function* () {
      const { restore, files } = yield* forcedOver({ a: "0" }, { a: null }, { "a/notes": "person" })
      expect(files()).toEqual({ a: "0" })
      yield* restore()

      expect(files()).toEqual({ "a/notes": "person" })
    }),
  )

  it.scoped("is refused with a wrong number or path, and to a thread that is busy, archived or elsewhere", () =>
    Effect.gen(function* () {
      const { heddle, thread, restore } = yield* forced
      const threadId = thread.id
      yield* heddle.refuses(restore({ threadId: "nobody" }), "ThreadNotFound", "threadId")
      yield* heddle.refuses(restore({ savedId: 1 }), "SavedFilesNotFound", "savedId")
      yield* heddle.refuses(restore({ paths: ["own"] }), "SavedFilesNotFound", "paths")
      const turn = yield* heddle.begin(thread, "work")
      yield* heddle.refuses(restore(), "ThreadBusy", "threadId")
      yield* Effect.zipRight(turn.complete, thread.idle)
      yield* heddle.dispatch({ type: "thread.update", threadId, worktreePath: yield* scratchFolder })
      yield* heddle.refuses(restore({ force: true }), "InvalidRequest", "savedId")
      yield* heddle.dispatch({ type: "thread.archive", threadId })
      yield* heddle.refuses(restore(), "ThreadArchived", "threadId")
    }),
  )
})
