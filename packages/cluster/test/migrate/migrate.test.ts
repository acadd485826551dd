import { cpSync, mkdirSync, readdirSync } from "node:fs"
import { join } from "node:path"
import { expect, it } from "@effect/vitest"
import { verifyStore } from "@heddle/core"
import { scratchFolder } from "@heddle/testkit"
import Sqlite from "better-sqlite3"
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Fiber from "effect/Fiber"
import * as Layer from "effect/Layer"
import { markRestored } from "../../../core/src/maintenance/backup/restore.ts"
import { tableNames } from "../../../core/src/projection/tables.ts"
import { Database } from "../../../core/src/store/Database.ts"
import { makeBlob, writeBlobs } from "../../../core/src/store/log/blobs.ts"
import { readOnlySqliteLayer, sqliteLayer } from "../../../core/src/store/sqlite/layer.ts"
import { openAt, viewsOf } from "../../../core/test/compatibility/stores.ts"
import { forEachPage } from "../../src/migrate/pages.ts"
import { columnsOf, TABLES } from "../../src/migrate/tables.ts"
import { postgresLayer } from "../../src/postgres/layer.ts"
import { openStore, sql } from "../postgres/world.ts"
import { openOn, prepare } from "./world.ts"

const countIn = (url: string, table: string) =>
  Effect.map(sql(url, `SELECT count(*)::int AS rows FROM ${table}`), ([{ rows }]) => rows)

it.scopedLive("knows every table and column that a rebuild cannot make", () =>
  Effect.gen(function* () {
    const database = new Sqlite(join((yield* prepare).data, "heddle.db"), { readonly: true })
    const names = (text: string) => database.prepare(text).pluck().all().sort()
    const kept = names("SELECT name FROM sqlite_schema WHERE type = 'table'").filter(
      (name) => !/^(search_|stagings$)/.test(name) && !tableNames.includes(name),
    )
    const found = kept.map((name) => [name, names(`SELECT name FROM pragma_table_info('${name}')`)])
    database.close()

    const copied = TABLES.map((table) => [table.name, columnsOf(table).toSorted()])
    expect(Object.fromEntries(copied)).toEqual(Object.fromEntries(found))
  }),
)

it.scopedLive("gives the same answers, cursors and epoch, and numbers new rows after the old", () =>
  Effect.gen(function* () {
    const { data, url, migrate, editSource } = yield* prepare
    // Positions need not be dense.
    editSource("UPDATE streams SET position = position + 100; UPDATE threads SET position = position + 100")
    const epoch = yield* markRestored(data)
    const answers = (api) => Effect.all([viewsOf({ api, data }), api["shell.get"]({ limit: 2 })])
    const before = yield* Effect.scoped(Effect.flatMap(openAt(data), answers))
    const { mismatches: _, ...totals } = yield* verifyStore(data)

    expect(yield* migrate()).toMatchObject({ ...totals, shared: null, warnings: [] })
    const api = yield* openOn(url, data)
    expect(yield* answers(api)).toEqual(before)
    expect(yield* sql(url, "SELECT id FROM epoch")).toEqual([{ id: epoch }])
    expect(yield* countIn(url, "restored_streams")).toBe(totals.threads)

    const create = { type: "thread.create", commandId: "command-1", modelSelection: { instanceId: "puppet" } }
    expect(yield* api.dispatch({ ...create, threadId: "talk" })).toMatchObject({ sequence: 1 })
    yield* api.dispatch({ ...create, threadId: "new", modelSelection: { instanceId: "echo" } })
    expect((yield* api["shell.get"]({ limit: 1 })).threads).toMatchObject([{ id: "new" }])
    const again = { ...create, commandId: "c", threadId: "deleted", modelSelection: { instanceId: "echo" } }
    expect((yield* Effect.flip(api.dispatch(again)))._tag).toBe("ThreadExists")
    expect((yield* verifyStore(postgresLayer({ url, role: "reader" }))).mismatches).toEqual([])
  }),
)

it.scopedLive("leaves out what unfinished imports wrote", () =>
  Effect.gen(function* () {
    const { url, migrate, editSource } = yield* prepare
    editSource(`
      INSERT INTO stagings VALUES ('ahead', 0, 0, 0), ('talk',
        (SELECT max(sequence) FROM events WHERE thread_id = 'talk'),
        (SELECT max(ordinal) FROM runs WHERE thread_id = 'talk'), (SELECT max(rowid) FROM blobs));
      INSERT INTO events SELECT thread_id, sequence + 1, 'unfinished', 1, 0, NULL, '{}' FROM stagings;
      INSERT INTO contents SELECT NULL, thread_id, sequence + 1, 'unfinished' FROM stagings;
      INSERT INTO blobs SELECT thread_id, thread_id, 'unfinished', x'00' FROM stagings`)
    yield* migrate()

    const left = ["stagings", "events WHERE type = 'unfinished'", "contents WHERE body = 'unfinished'"]
    for (const rows of [...left, "blobs WHERE mime_type = 'unfinished'"]) expect(yield* countIn(url, rows)).toBe(0)
    expect(yield* countIn(url, "blobs WHERE thread_id = 'talk'")).toBeGreaterThan(0)
  }),
)

it.scopedLive("holds one large blob at a time, and pages through many small rows", () =>
  Effect.gen(function* () {
    const { data, url, migrate } = yield* prepare
    const large = [1, 2, 3].map((fill) => makeBlob("talk", "large", Buffer.alloc(5 * 2 ** 20, fill)))
    const small = Array.from({ length: 2100 }, (_, n) => makeBlob("talk", "small", Buffer.from(`${n}`)))
    const add = Effect.flatMap(Database, ({ write }) => write(writeBlobs([...large, ...small])))
    yield* Effect.provide(add, sqliteLayer(data))

    const { read } = Context.get(yield* Layer.build(readOnlySqliteLayer(data)), Database)
    const pages = []
    const blobs = TABLES.find(({ name }) => name === "blobs")
    yield* forEachPage(read, "source", blobs, (rows) => Effect.sync(() => pages.push(rows.map((row) => row.mime_type))))
    expect(pages.filter((page) => page.includes("large"))).toEqual([["large"], ["large"], ["large"]])

    yield* migrate()
    expect(yield* countIn(url, `blobs WHERE length(data) = ${5 * 2 ** 20}`)).toBe(3)
    expect(yield* countIn(url, "blobs WHERE mime_type = 'small'")).toBe(2100)
  }),
)

it.scopedLive.each(["copy", "compare", "project", "verify"])("leaves nothing if it is stopped at %s", (stopAt) =>
  Effect.gen(function* () {
    const { url, migrate } = yield* prepare
    const shared = yield* scratchFolder
    const reached = yield* Effect.makeLatch()
    const onProgress = ({ step, done }) =>
      step === stopAt && done > 0 ? Effect.zipRight(reached.open, Effect.never) : Effect.void
    const running = yield* Effect.fork(migrate({ shared, onProgress }))
    yield* Effect.raceFirst(reached.await, Fiber.join(running))
    yield* Fiber.interrupt(running)

    expect([yield* countIn(url, "streams"), yield* countIn(url, "events"), readdirSync(shared)]).toEqual([0, 0, []])
    expect(yield* migrate({ shared })).toMatchObject({ shared, warnings: [] })
  }),
)

it.scopedLive("starts over if its connection is lost", () =>
  Effect.gen(function* () {
    const { url, migrate } = yield* prepare
    const cut = yield* Effect.once(
      sql(
        url,
        `SELECT pg_terminate_backend(pid, 60000) FROM pg_stat_activity
        WHERE datname = current_database() AND backend_xid IS NOT NULL`,
      ),
    )
    let starts = 0
    const onProgress = ({ step, done }) => {
      if (step === "copy" && done === 0) starts += 1
      return step === "project" ? cut : Effect.void
    }
    const { events } = yield* migrate({ onProgress })
    expect([starts, yield* countIn(url, "events")]).toEqual([2, events])
  }),
)

it.scopedLive.each([
  ["receipts", "fingerprint"],
  ["blobs", "data"],
])("keeps nothing of a copy that differs in %s", ([table, column]) =>
  Effect.gen(function* () {
    const { url, migrate } = yield* prepare
    yield* Effect.scoped(openStore({ url, role: "alone" }))
    yield* sql(
      url,
      `CREATE FUNCTION spoil() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN NEW.${column} := 'x'; RETURN NEW; END $$;
      CREATE TRIGGER spoil BEFORE INSERT ON ${table} FOR EACH ROW EXECUTE FUNCTION spoil()`,
    )
    expect((yield* Effect.flip(migrate())).message).toContain(`The copy of ${table} differs`)
    expect(yield* countIn(url, "streams")).toBe(0)
  }),
)

it.scopedLive("keeps nothing of a damaged source", () =>
  Effect.gen(function* () {
    const { url, migrate, editSource } = yield* prepare
    editSource("UPDATE blobs SET data = x'00'")
    expect((yield* Effect.flip(migrate())).message).toContain('blobs of thread "talk": the blob has changed')
    expect(yield* countIn(url, "streams")).toBe(0)
  }),
)

it.scopedLive("refuses a source or target in use, a target with threads, and a shared folder that will not do", () =>
  Effect.gen(function* () {
    const { data, url, migrate } = yield* prepare
    const refusal = (options?) => Effect.map(Effect.flip(migrate(options)), ({ message }) => message)
    const whileOpen = (open) => Effect.scoped(Effect.zipRight(open, refusal()))
    expect(yield* whileOpen(openAt(data))).toContain(`The data folder ${data} is in use`)
    expect(yield* whileOpen(openStore({ url, role: "runner" }))).toContain("is in use by another Heddle")
    expect(yield* refusal({ data: yield* scratchFolder })).toContain("There is no store in")

    const used = yield* scratchFolder
    cpSync(join(data, "folders"), join(used, "folders"), { recursive: true })
    mkdirSync(join(data, "inner"))
    expect(yield* refusal({ shared: used })).toContain("already holds a store's files (folders)")
    expect(yield* refusal({ shared: join(data, "inner") })).toContain("is inside the data folder")
    expect(yield* refusal({ shared: join(used, "absent") })).toContain("it does not exist")

    expect(yield* migrate({ shared: data })).toMatchObject({ shared: null })
    expect(yield* refusal()).toContain("already has threads")
  }),
)
