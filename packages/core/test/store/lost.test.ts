import { copyFileSync, cpSync, existsSync, readdirSync, renameSync, rmSync, statSync, utimesSync } from "node:fs"
import { dirname, join } from "node:path"
import { describe, expect, it, vi } from "@effect/vitest"
import { scratchFolder } from "@heddle/testkit"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import * as Logger from "effect/Logger"
import { onTestFinished } from "vitest"
import { Database, query } from "../../src/store/Database.ts"
import { databaseFile, sqliteLayer } from "../../src/store/sqlite/layer.ts"
import { select, sqliteIn } from "./access.ts"
import { execute } from "./file.ts"

const store = (id: number, body = "") =>
  Effect.flatMap(Database, ({ write }) =>
    write(query((sql) => sql`INSERT INTO contents VALUES (${id}, 'thread', ${id}, ${body})`)),
  )

const storedIn = (data: string) =>
  Effect.map(select(sqliteIn(data), "SELECT id FROM contents ORDER BY id"), ([rows = []]) => rows.map(({ id }) => id))

/** A store that holds row 1, with a copy of it. */
const setUp = Effect.gen(function* () {
  const [data, copy, state] = yield* Effect.all([scratchFolder, scratchFolder, scratchFolder])
  vi.stubEnv("XDG_STATE_HOME", state)
  onTestFinished(() => void vi.unstubAllEnvs())
  yield* Effect.provide(store(1), sqliteLayer(data))
  copyFileSync(databaseFile(data), databaseFile(copy))
  const savedFolders = () =>
    existsSync(join(state, "heddle"))
      ? readdirSync(join(state, "heddle")).map((name) => join(state, "heddle", name))
      : []
  const opened = Layer.provideMerge(sqliteLayer(data), Logger.remove(Logger.defaultLogger))
  return { data, copy, savedFolders, opened }
})

describe("a store that is open", () => {
  const fates: ReadonlyArray<{ how: string; harm: (data: string, copy: string) => void; left?: Array<number> }> = [
    { how: "its folder is deleted", harm: (data) => rmSync(data, { recursive: true }) },
    { how: "its write-ahead log is deleted", harm: (data) => rmSync(`${databaseFile(data)}-wal`), left: [1, 2] },
    {
      how: "a copy is moved over it",
      harm: (data, copy) => renameSync(databaseFile(copy), databaseFile(data)),
      left: [1],
    },
    { how: "only its time is changed", harm: (data) => utimesSync(databaseFile(data), 1, 1), left: [1, 2] },
    {
      how: "a copy is written into it",
      harm: (data, copy) => copyFileSync(databaseFile(copy), databaseFile(data)),
      left: [1],
    },
  ]
  for (const { how, harm, left } of fates) {
    it.scoped(`acknowledges nothing more, and is saved, when ${how}`, () =>
      Effect.gen(function* () {
        const { data, copy, savedFolders, opened } = yield* setUp
        const [first, second] = yield* Effect.gen(function* () {
          // The file gets pages that the copy lacks, and the log others that refer to them.
          yield* store(2, "x".repeat(100_000))
          yield* (yield* Database).dropOldVersions
          yield* Effect.flatMap(Database, ({ write }) =>
            write(query((sql) => sql`UPDATE contents SET body = 'y' WHERE id = 1`)),
          )
          harm(data, copy)
          return [yield* Effect.flip(store(3)), yield* Effect.flip(store(4))] as const
        }).pipe(Effect.provide(opened))

        const [saved = ""] = savedFolders()
        expect(first.message).toContain(`is saved in ${databaseFile(saved)}.`)
        expect(second).toEqual(first)
        expect([statSync(saved).mode & 0o777, statSync(databaseFile(saved)).mode & 0o777]).toEqual([0o700, 0o600])
        expect(yield* storedIn(saved)).toEqual([1, 2])
        if (left !== undefined) expect(yield* storedIn(data)).toEqual(left)
      }),
    )
  }

  it.scoped("is saved with no write to notice it, at once or when it closes", () =>
    Effect.gen(function* () {
      const { data, savedFolders, opened } = yield* setUp
      const remove = Effect.sync(() => rmSync(dirname(databaseFile(data)), { recursive: true }))
      yield* Effect.provide(remove, opened)
      expect(yield* Effect.forEach(savedFolders(), storedIn)).toEqual([[1]])

      const noticed = Effect.promise(() => vi.waitUntil(() => savedFolders().length === 2, { timeout: 20_000 }))
      yield* Effect.provide(Effect.zipRight(remove, noticed), opened)
    }),
  )

  it.scoped("goes on through checkpoints, whoever runs them, and while it is copied", () =>
    Effect.gen(function* () {
      const { data, copy, savedFolders, opened } = yield* setUp
      yield* Effect.gen(function* () {
        for (const id of [2, 3]) yield* store(id, "x".repeat(9 * 2 ** 20))
        for (const [at, mode] of ["PASSIVE", "PASSIVE", "TRUNCATE"].entries()) {
          yield* store(4 + at)
          yield* execute(data, `PRAGMA wal_checkpoint(${mode})`)
        }
        yield* (yield* Database).dropOldVersions
        cpSync(data, copy, { recursive: true })
        yield* store(7)
      }).pipe(Effect.provide(opened))

      expect(savedFolders()).toEqual([])
      expect(yield* storedIn(data)).toEqual([1, 2, 3, 4, 5, 6, 7])
    }),
  )
})
