import { SqlClient } from "@effect/sql/SqlClient"
import { describe, expect, it } from "@effect/vitest"
import { createDatabase } from "@heddle/testkit/postgres"
import * as Effect from "effect/Effect"
import { inject } from "vitest"
import { query } from "../../../core/src/store/Database.ts"
import { readStreamIds } from "../../../core/src/store/log/events.ts"
import { objectionTo } from "../../src/postgres/format.ts"
import { postgresLayer } from "../../src/postgres/layer.ts"
import { migrations } from "../../src/postgres/migrations.ts"
import { creating, freshDatabase, openStore, refusalOf, sql } from "./world.ts"

const changed = (url: string, parts: Partial<URL>): string => Object.assign(new URL(url), parts).href

const databaseWith = (options: string) => Effect.promise(() => createDatabase(inject("postgres"), options))

describe("a database that cannot be used is refused, with the cause and without the password", () => {
  const cases = {
    "no server": [(url) => Effect.succeed(changed(url, { port: "1" })), /Cannot reach .* ECONNREFUSED/],
    "a wrong password": [
      (url) => Effect.succeed(changed(url, { password: "sesame" })),
      /Check the user and the password/,
    ],
    "no password": [(url) => Effect.succeed(changed(url, { password: "" })), /asks for a password.*PGPASSWORD/],
    "no such database": [(url) => Effect.succeed(changed(url, { pathname: "nowhere" })), /"nowhere" .* Create the/],
    "a password with a slash": [() => Effect.succeed("postgres://me:12/sesame@127.0.0.1/db"), /percent-encoded/],
    "a port that is no number": [() => Effect.succeed("postgres://me:sesame@127.0.0.1:x/db"), /percent-encoded/],
    "another encoding": [() => databaseWith("TEMPLATE template0 ENCODING 'LATIN1'"), /its encoding is LATIN1/],
    "foreign tables": [(url) => Effect.as(sql(url, "CREATE TABLE notes ()"), url), /not a Heddle store.*"notes"/],
    "a newer format": [
      (url) =>
        Effect.scoped(openStore({ url, role: "alone" })).pipe(
          Effect.zipRight(sql(url, "UPDATE heddle_store SET format = 99")),
          Effect.as(url),
        ),
      /has format 99.* Upgrade Heddle/,
    ],
  }
  for (const [what, [prepare, message]] of Object.entries(cases)) {
    it.scoped(what, () =>
      Effect.gen(function* () {
        const fresh = yield* freshDatabase
        const url = yield* prepare(fresh)
        for (const role of ["alone", "runner", "reader"]) {
          const refusal = yield* refusalOf({ url, role })
          expect(refusal.message).toMatch(message)
          expect(`${refusal.stack} ${JSON.stringify(refusal)}`).not.toMatch(
            new RegExp(`sesame|${new URL(fresh).password}`),
          )
        }
      }),
    )
  }

  it("an old server", () => {
    expect(objectionTo({ version: 13, encoding: "UTF8", tables: [] })).toContain("needs 14 or later")
  })
})

it.scoped("a reader refuses an empty database and leaves it so, and cannot write a store", () =>
  Effect.gen(function* () {
    const url = yield* freshDatabase
    expect((yield* refusalOf({ url, role: "reader" })).message).toContain("There is no store")
    expect((yield* refusalOf({ url, role: "alone", create: false })).message).toContain("There is no store")
    expect(yield* sql(url, "SELECT 1 FROM pg_tables WHERE schemaname = 'public'")).toEqual([])

    yield* openStore({ url, role: "alone" })
    const { write } = yield* openStore({ url, role: "reader" })
    expect((yield* Effect.flip(write(creating("t")))).message).toContain("only reads")
  }),
)

it.scoped.each([
  ["alone", "alone"],
  ["alone", "runner"],
  ["runner", "alone"],
])("while one is %s, no other is %s", ([first, second]) =>
  Effect.gen(function* () {
    const url = yield* freshDatabase
    const refusal = yield* Effect.scoped(
      Effect.zipRight(openStore({ url, role: first }), refusalOf({ url, role: second })),
    )
    expect(refusal).toMatchObject({ _tag: "DataFolderLocked", message: expect.stringContaining("is in use by") })
    yield* (yield* openStore({ url, role: second })).write(creating("t"))
  }),
)

it.scoped("runners that start at once migrate once, and all write", () =>
  Effect.gen(function* () {
    const url = yield* freshDatabase
    const names = ["a", "b", "c", "d"]
    const stores = yield* Effect.forEach(names, () => openStore({ url, role: "runner" }), { concurrency: "unbounded" })
    yield* Effect.forEach(stores, ({ write }, index) => write(creating(names[index])))

    expect(yield* stores[0].read(readStreamIds)).toEqual(names)
  }),
)

it.scoped("needs no more than a schema of its own, and commits synchronously whatever the default", () =>
  Effect.gen(function* () {
    const admin = yield* freshDatabase
    const username = `user_${new URL(admin).pathname.slice(1)}`
    yield* sql(
      admin,
      `CREATE TABLE notes (); CREATE ROLE ${username} LOGIN PASSWORD 'sesame'; CREATE SCHEMA AUTHORIZATION ${username};
      ALTER ROLE ${username} SET synchronous_commit = off`,
    )
    const url = changed(admin, { username, password: "sesame" })
    const { write } = yield* openStore({ url, role: "alone" })

    const setting = query((sql) => sql`SHOW synchronous_commit`)
    expect(yield* write(Effect.zipRight(creating("t"), setting))).toEqual([{ synchronous_commit: "on" }])
  }),
)

it.scoped("gives a client of the same database", () =>
  Effect.gen(function* () {
    const layer = postgresLayer({ url: yield* freshDatabase, role: "runner" })
    const formats = Effect.flatMap(SqlClient, (sql) => sql`SELECT format::int FROM heddle_store`)
    expect(yield* Effect.provide(formats, layer)).toEqual([{ format: migrations.length }])
  }),
)
