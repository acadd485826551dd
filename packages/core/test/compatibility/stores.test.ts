import { join } from "node:path"
import { beforeAll, describe, expect, it } from "@effect/vitest"
import { DomainEvent } from "@heddle/contracts"
import { scratchFolder } from "@heddle/testkit"
import Sqlite from "better-sqlite3"
import * as Effect from "effect/Effect"
import { LONG_TEST_MS } from "../../../../test/patience.ts"
import { migrations } from "../../src/store/sqlite/migrations.ts"
import { expectWhole, filesNamingThisMachine } from "./checks.ts"
import { recordStore } from "./record.ts"
import { fixtureOf, openAt, openCopy } from "./stores.ts"

const formats = migrations.map((_, index) => index + 1)

const column = (data: string, sql: string) => {
  const database = new Sqlite(join(data, "heddle.db"), { readonly: true })
  const values = database.prepare(sql).pluck().all()
  database.close()
  return values
}

if (process.env.HEDDLE_RECORD_STORE)
  beforeAll(() => Effect.runPromise(recordStore(fixtureOf(migrations.length))), LONG_TEST_MS)

it.scoped("has every type of event in some fixture", () =>
  Effect.gen(function* () {
    const copies = yield* Effect.forEach(formats.map(fixtureOf), openCopy)
    const held = copies.flatMap(({ data }) => column(data, "SELECT DISTINCT type FROM events"))
    const types = DomainEvent.members.map(({ fields }) => fields.type.literals[0])
    expect(types.filter((type) => !held.includes(type))).toEqual([])
  }),
)

describe.each(formats)("a store of format %i", (format) => {
  const fixture = fixtureOf(format)

  it("names no folder of the machine that made it", () => {
    expect(filesNamingThisMachine(fixture)).toEqual([])
  })

  it.scoped("gets the tables of a new store, so no migration was changed after it", () =>
    Effect.gen(function* () {
      const fresh = yield* Effect.tap(scratchFolder, openAt)
      const schemaOf = (data: string) =>
        column(data, "SELECT sql FROM sqlite_schema WHERE name NOT LIKE 'sqlite_%' ORDER BY name")
      expect(schemaOf((yield* openCopy(fixture)).data)).toEqual(schemaOf(fresh))
    }),
  )

  it.scoped("verifies, reads as it did, and can be continued", () =>
    Effect.flatMap(openCopy(fixture), (copy) => expectWhole(fixture, { ...copy, store: copy.data })),
  )
})
