import { existsSync, readdirSync, readFileSync, writeFileSync } from "node:fs"
import { join } from "node:path"
import { describe, expect, it } from "@effect/vitest"
import { scratchFolder } from "@heddle/testkit"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import { rebuildStore, verifyStore } from "../../src/maintenance/verify.ts"
import { Database, query } from "../../src/store/Database.ts"
import { databaseFile, sqliteLayer } from "../../src/store/sqlite/layer.ts"
import { migrations } from "../../src/store/sqlite/migrations.ts"
import { execute } from "./file.ts"

const openOnce = (data: string) => Effect.scoped(Layer.build(sqliteLayer(data)))

describe("opening, verifying and rebuilding leave untouched", () => {
  const refused = [
    {
      what: "a store from a newer version",
      make: (data: string) =>
        Effect.zipRight(openOnce(data), execute(data, `PRAGMA user_version = ${migrations.length + 1}`)),
      error: { _tag: "StoreTooNew", message: expect.stringContaining("Upgrade Heddle") },
    },
    {
      what: "another program's database",
      make: (data: string) => execute(data, "CREATE TABLE notes (text TEXT)"),
      error: { _tag: "StoreUnreadable", message: expect.stringContaining("is not a Heddle store") },
    },
    {
      what: "another program's database that has no table yet",
      make: (data: string) => execute(data, "PRAGMA application_id = 7"),
      error: { _tag: "StoreUnreadable", message: expect.stringContaining("is not a Heddle store") },
    },
    {
      what: "a file that is no database",
      make: (data: string) => Effect.sync(() => writeFileSync(databaseFile(data), "Some notes\n".repeat(100))),
      error: { _tag: "StoreUnreadable", message: expect.stringContaining("is not a Heddle store") },
    },
  ]
  for (const { what, make, error } of refused) {
    it.scoped(what, () =>
      Effect.gen(function* () {
        const data = yield* scratchFolder
        yield* make(data)
        const before = readFileSync(databaseFile(data))

        expect(yield* Effect.flip(openOnce(data))).toMatchObject(error)
        expect(yield* Effect.flip(verifyStore(data))).toMatchObject(error)
        expect(yield* Effect.flip(rebuildStore(data))).toMatchObject(error)
        expect(readFileSync(databaseFile(data)).equals(before)).toBe(true)
      }),
    )
  }
})

describe("a data folder", () => {
  it.scoped("has one owner at a time, who is named to the others", () =>
    Effect.gen(function* () {
      const data = yield* scratchFolder
      const locked = { _tag: "DataFolderLocked", message: expect.stringContaining(`process ${process.pid}`) }
      yield* Effect.gen(function* () {
        yield* Layer.build(sqliteLayer(data))
        expect(yield* Effect.flip(openOnce(data))).toMatchObject(locked)
        expect(yield* Effect.flip(rebuildStore(data))).toMatchObject(locked)
      }).pipe(Effect.scoped)

      expect(yield* rebuildStore(data)).toEqual({ threads: 0, events: 0 })
    }),
  )

  it.scoped.each(["notes.txt", "notes.txt/data"])("cannot be %s, where a file is in the way", (path) =>
    Effect.gen(function* () {
      const root = yield* scratchFolder
      writeFileSync(join(root, "notes.txt"), "")

      expect((yield* Effect.flip(openOnce(join(root, path)))).message).toBe(
        `${join(root, path)} cannot be the data folder, because a file is in the way. Choose another data folder.`,
      )
    }),
  )

  it.scoped("without a store is not given one by verify or rebuild", () =>
    Effect.gen(function* () {
      const empty = yield* scratchFolder
      const missing = join(empty, "missing")
      for (const data of [empty, missing]) {
        expect((yield* Effect.flip(verifyStore(data))).message).toContain(`There is no store in ${data}.`)
        expect((yield* Effect.flip(rebuildStore(data))).message).toContain(`There is no store in ${data}.`)
      }

      expect([readdirSync(empty), existsSync(missing)]).toEqual([[], false])
    }),
  )

  it.scoped("syncs every commit to disk", () =>
    Effect.gen(function* () {
      const modes = Effect.flatMap(Database, ({ read }) =>
        read(query((sql) => sql`SELECT * FROM pragma_journal_mode, pragma_synchronous`)),
      )

      expect(yield* Effect.provide(modes, sqliteLayer(yield* scratchFolder))).toEqual([
        { journal_mode: "wal", synchronous: 2 },
      ])
    }),
  )
})
