import { readFileSync, writeFileSync } from "node:fs"
import { expect, it } from "@effect/vitest"
import { scratchFolder } from "@heddle/testkit"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import { rebuildStore, verifyStore } from "../../src/maintenance/verify.ts"
import { Database, query } from "../../src/store/Database.ts"
import { databaseFile, sqliteLayer } from "../../src/store/sqlite/layer.ts"
import { execute, openFile } from "./file.ts"

const PAGE = 8192
const isDamaged = { message: expect.stringMatching(/heddle\.db is damaged: .+ from a backup\.$/s) }
const openOnce = (data: string) => Effect.scoped(Layer.build(sqliteLayer(data)))

const closedStore = Effect.gen(function* () {
  const data = yield* scratchFolder
  yield* openOnce(data)
  yield* execute(data, "INSERT INTO blobs VALUES ('id', 'thread', 'text/plain', zeroblob(100))")
  return { data, file: databaseFile(data), bytes: readFileSync(databaseFile(data)) }
})

it.scoped.each([
  ["to one byte", (bytes) => bytes.subarray(0, 1)],
  ["to one page", (bytes) => bytes.subarray(0, PAGE)],
  ["by a page", (bytes) => bytes.subarray(0, -PAGE)],
  ["by a byte", (bytes) => bytes.subarray(0, -1)],
])("a store that was cut %s is refused, and left as it is", ([, cut]) =>
  Effect.gen(function* () {
    const { data, file, bytes } = yield* closedStore
    writeFileSync(file, cut(bytes))
    for (const use of [openOnce, verifyStore, rebuildStore])
      expect(yield* Effect.flip(use(data))).toMatchObject(isDamaged)
    expect(readFileSync(file).equals(cut(bytes))).toBe(true)
  }),
)

it.scoped("an emptied store is not taken for a new one, and keeps its write-ahead log", () =>
  Effect.gen(function* () {
    const { data, file } = yield* closedStore
    writeFileSync(file, "")
    writeFileSync(`${file}-wal`, "commits")
    expect(yield* Effect.flip(openOnce(data))).toMatchObject(isDamaged)
    expect([readFileSync(file, "utf8"), readFileSync(`${file}-wal`, "utf8")]).toEqual(["", "commits"])
  }),
)

it.scoped("a bad page is found by verify, and once it is met the store is read but not written", () =>
  Effect.gen(function* () {
    const { data, file, bytes } = yield* closedStore
    const { rootpage } = yield* Effect.scoped(
      Effect.map(openFile(data), (db) => db.prepare("SELECT rootpage FROM sqlite_schema WHERE name = 'blobs'").get()),
    )
    writeFileSync(file, bytes.fill(0xff, (rootpage - 1) * PAGE, rootpage * PAGE))
    expect((yield* verifyStore(data)).mismatches[0]).toMatchObject({ table: "database" })
    expect(yield* Effect.flip(rebuildStore(data))).toMatchObject(isDamaged)

    yield* Effect.gen(function* () {
      const { read, write } = yield* Database
      const failed = { _tag: "StorageFailed", ...isDamaged }
      expect(yield* Effect.flip(read(query((sql) => sql`SELECT * FROM blobs`)))).toMatchObject(failed)
      expect(yield* Effect.flip(write(query((sql) => sql`INSERT INTO streams VALUES (1, 't')`)))).toMatchObject(failed)
      expect(yield* read(query((sql) => sql`SELECT * FROM streams`))).toEqual([])
    }).pipe(Effect.provide(sqliteLayer(data)))
    expect(readFileSync(file).equals(bytes)).toBe(true)
  }),
)
