import { readdirSync, readFileSync } from "node:fs"
import { join } from "node:path"
import { type Harness, scratchFolder, type TestStore } from "@heddle/testkit"
import * as Effect from "effect/Effect"
import type * as Scope from "effect/Scope"
import { tableNames } from "../../src/projection/tables.ts"
import { Database, query, type Transaction } from "../../src/store/Database.ts"
import { readOnlySqliteLayer, sqliteLayer } from "../../src/store/sqlite/layer.ts"
import { copyStore, execute, failingInserts, writeBeside } from "./file.ts"

/** A test's own way into a store. The tests that use no other also run on PostgreSQL, with `npm run test:cluster`. */
export interface StoreAccess extends TestStore {
  readonly kind: "sqlite" | "postgres"
  readonly execute: (statements: string) => Effect.Effect<void>
  /** Writes without the writer's lock. */
  readonly writeBeside: Transaction
  /** A store with the same rows, which nobody has open. */
  readonly copy: Effect.Effect<StoreAccess, never, Scope.Scope>
  /** Until the scope closes, an insert into the table fails and undoes its transaction, as on a full disk. */
  readonly failingInserts: (table: string, when?: string) => Effect.Effect<void, never, Scope.Scope>
  /** Wherever erased text must not be: every byte of SQLite's files, or every row of PostgreSQL's tables. */
  readonly everything: () => string
}

export const sqliteIn = (data: string): StoreAccess => ({
  kind: "sqlite",
  writer: sqliteLayer(data),
  reader: readOnlySqliteLayer(data),
  execute: (statements) => execute(data, statements),
  writeBeside: (work) => writeBeside(data, work),
  copy: Effect.map(
    Effect.tap(scratchFolder, (to) => copyStore(data, to)),
    sqliteIn,
  ),
  failingInserts: (table, when) => failingInserts(data, table, when),
  everything: () =>
    readdirSync(data)
      .filter((name) => name.startsWith("heddle.db"))
      .map((name) => readFileSync(join(data, name), "latin1"))
      .join(),
})

export const storeOf = ({ store, data }: Pick<Harness, "store" | "data">): StoreAccess => store ?? sqliteIn(data)

/** The rows of each query. */
export const select = ({ reader }: StoreAccess, ...queries: ReadonlyArray<string>) =>
  Effect.flatMap(Database, ({ read }) =>
    read(Effect.forEach(queries, (text) => query((sql) => sql.unsafe(text)))),
  ).pipe(Effect.provide(reader))

/** The rows of each table, as sorted JSON. */
export const rowsIn = (store: StoreAccess, tables: ReadonlyArray<string> = tableNames) =>
  Effect.map(select(store, ...tables.map((table) => `SELECT * FROM "${table}"`)), (all) =>
    all.map((rows) => rows.map((row) => JSON.stringify(row)).sort()),
  )
