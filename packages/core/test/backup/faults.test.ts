import { existsSync, mkdirSync, readdirSync, rmSync, writeFileSync } from "node:fs"
import { dirname, join } from "node:path"
import { describe, expect, it } from "@effect/vitest"
import { scratchFolder } from "@heddle/testkit"
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import { vi } from "vitest"
import { createBackup } from "../../src/maintenance/backup/create.ts"
import { copyParts } from "../../src/maintenance/backup/parts.ts"
import { restoreBackup } from "../../src/maintenance/backup/restore.ts"
import { collectGarbage } from "../../src/maintenance/gc/index.ts"
import { Database } from "../../src/store/Database.ts"
import { connect } from "../../src/store/sqlite/connection.ts"
import { sqliteLayer } from "../../src/store/sqlite/layer.ts"
import { keepBackupsOut } from "../../src/store/sqlite/lock.ts"
import { readFiles } from "../engine/folder.ts"
import { git, startOriginal } from "./world.ts"

vi.mock("../../src/maintenance/backup/parts.ts", async (original) => {
  const parts = await original()
  return { ...parts, copyParts: vi.fn(parts.copyParts) }
})

/** Happens in the next backup, after the log is copied and before the folders are. */
const midway = (work) =>
  vi.mocked(copyParts).mockImplementationOnce(async (...args) => {
    await Effect.runPromise(work)
    return copyParts(...args)
  })

const withOneRun = Effect.gen(function* () {
  const world = yield* startOriginal()
  yield* world.heddle.create("t")
  yield* world.heddle.play("t", "one", { "a.txt": "one" })
  return world
})

describe("a backup", () => {
  it.scoped("holds one moment, though runs, rollbacks and deletes go on meanwhile", () =>
    Effect.gen(function* () {
      const { heddle, backUp, restore } = yield* withOneRun
      for (const id of ["back", "gone"]) {
        yield* heddle.create(id)
        yield* heddle.play(id, "one", { "a.txt": "one" })
      }
      midway(
        Effect.all([
          heddle.play("t", "two", { "a.txt": "two", "b.txt": "two" }),
          heddle.play("t", "three", { "a.txt": null }),
          heddle.on("back").rollback({ toRun: 0 }),
          heddle.dispatch({ type: "thread.delete", threadId: "gone" }),
        ]),
      )
      expect((yield* backUp).warnings).toEqual([])
      expect(yield* heddle.on("t").prompts).toHaveLength(3)

      const restored = yield* restore
      for (const id of ["t", "back", "gone"]) {
        expect(yield* restored.on(id).prompts).toEqual(["one"])
        expect(readFiles((yield* restored.on(id).get).thread.worktreePath)).toEqual({ "a.txt": "one" })
      }
    }),
  )

  it.scoped("is not waited for when a delete empties the write-ahead log", () =>
    Effect.gen(function* () {
      const data = yield* scratchFolder
      const database = Context.get(yield* Layer.build(sqliteLayer(data)), Database)
      const reader = yield* connect(join(data, "heddle.db"), true)
      yield* Effect.forEach(["BEGIN", "SELECT * FROM events"], reader.execute)
      // SQLite's own wait would last five seconds, and no test clock reaches it.
      const began = performance.now()
      expect(yield* database.dropOldVersions).toBe(false)
      expect(performance.now() - began).toBeLessThan(4500)
    }),
  )

  it.scoped("and gc keep each other out", () =>
    Effect.gen(function* () {
      const { heddle, backUp } = yield* withOneRun
      const refused = yield* Effect.scoped(Effect.zipRight(keepBackupsOut(heddle.data), Effect.flip(backUp)))
      expect(refused.message).toContain("in use by heddle gc")
      let message = ""
      midway(Effect.map(Effect.flip(collectGarbage(heddle.data)), (error) => (message = error.message)))
      yield* backUp
      expect(message).toContain("in use by heddle backup")
    }),
  )

  it.scoped("is not there until it is whole, and leaves nothing if it fails", () =>
    Effect.gen(function* () {
      const { backup, backUp } = yield* withOneRun
      const data = yield* scratchFolder
      let seen = {}
      midway(
        Effect.gen(function* () {
          const [name] = readdirSync(dirname(backup))
          seen = { name, error: yield* Effect.flip(restoreBackup(join(dirname(backup), name), data)) }
          return yield* Effect.dieMessage("no space left")
        }),
      )
      expect((yield* Effect.flip(backUp)).message).toContain("no space left")
      expect(seen).toMatchObject({ name: expect.stringMatching(/^backup\.partial-/), error: { _tag: "BackupInvalid" } })
      expect(readdirSync(dirname(backup))).toEqual([])
    }),
  )

  it.scoped("overwrites nothing, and does not go inside the data folder", () =>
    Effect.gen(function* () {
      const { heddle, backUp } = yield* withOneRun
      yield* backUp
      expect((yield* Effect.flip(backUp)).message).toContain("not empty")
      const inside = createBackup(heddle.data, join(heddle.data, "folders/new/backup"))
      expect((yield* Effect.flip(inside)).message).toContain("inside the data folder")
    }),
  )

  it.scoped("says so if the data folder has lost snapshots", () =>
    Effect.gen(function* () {
      const { heddle, backUp } = yield* withOneRun
      const blob = git(heddle.data, "hash-object", join((yield* heddle.on("t").get).thread.worktreePath, "a.txt"))
      rmSync(join(heddle.data, "snapshots/objects", blob.slice(0, 2), blob.slice(2)))
      expect((yield* backUp).warnings).toEqual([expect.stringContaining("lost 1 of")])
    }),
  )
})

describe("a restore", () => {
  it.scoped("refuses a folder that is in use or holds a store, and a damaged backup", () =>
    Effect.gen(function* () {
      const { heddle, backup, backUp } = yield* withOneRun
      yield* backUp
      const refusal = (data) => Effect.flip(restoreBackup(backup, data))
      expect((yield* refusal(heddle.data))._tag).toBe("DataFolderLocked")

      const data = join(yield* scratchFolder, "data")
      mkdirSync(data)
      writeFileSync(join(data, "config.json"), "{}")
      yield* restoreBackup(backup, data)
      expect((yield* refusal(data))._tag).toBe("DataFolderNotEmpty")
      expect(existsSync(join(data, "config.json"))).toBe(true)

      const empty = yield* scratchFolder
      const file = `folders/${readdirSync(join(backup, "folders"))[0]}/a.txt`
      writeFileSync(join(backup, file), "eno")
      expect((yield* refusal(empty)).message).toContain(`${file} has changed`)
      rmSync(join(backup, file))
      expect((yield* refusal(empty)).message).toContain(`${file} is missing`)
      expect(readdirSync(empty).filter((name) => /heddle\.db|folders|snapshots|partial/.test(name))).toEqual([])
    }),
  )
})
