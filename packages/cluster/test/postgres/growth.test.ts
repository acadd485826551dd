import { expect, it } from "@effect/vitest"
import { Snapshots } from "@heddle/core"
import { withPuppet } from "@heddle/testkit"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import * as Stream from "effect/Stream"
import { escapeLiteral } from "pg"
import { Database, query, queryOne, SqlExecutor } from "../../../core/src/store/Database.ts"
import { type Shape, storeHistory } from "../../../core/test/cost/history.ts"
import { type Operations, operations, threadId, turn } from "../../../core/test/cost/operations.ts"
import { onEcho, stillFolder } from "../../../core/test/engine/world.ts"
import { postgresShellFeed } from "../../src/postgres/shellFeed.ts"
import { postgresAt } from "./access.ts"
import { freshDatabase, sql } from "./world.ts"

/** Rows of tables and entries of indexes. Within a transaction the sum only grows. */
const visited = queryOne(
  (sql) => sql`
    SELECT sum(pg_stat_get_xact_tuples_returned(oid)) AS rows FROM pg_class WHERE relnamespace = 'public'::regnamespace`,
).pipe(Effect.map(({ rows }) => rows))

const measured: Operations = {
  ...operations,
  "an outline": ({ api }) => api["thread.outline"]({ threadId, limit: 5 }),
  "a search": ({ api }) => api["threads.search"]({ query: "absent" }),
  "a poll of the shell feed": (heddle) =>
    Effect.gen(function* () {
      const pull = yield* Stream.toPull(heddle.api["shell.subscribe"]({ limit: 5 }))
      yield* Effect.all([pull, heddle.dispatch({ type: "thread.update", threadId, title: "New" }), pull])
    }).pipe(Effect.scoped),
  "a thread's cost": ({ api }) => api["cost.get"]({ threadId: "other0" }),
  "a delete": (heddle) => heddle.dispatch({ type: "thread.delete", threadId: "other0" }),
}

/** Well above a page of items, and well below any table. */
const MOST_ROWS = 600

const planOf = (text: string, values: ReadonlyArray<unknown>) => {
  const literals = values.map((value) =>
    value === null ? "NULL" : escapeLiteral(Array.isArray(value) ? `{${value}}` : `${value}`),
  )
  const explain = `EXPLAIN EXECUTE suspect ${values.length === 0 ? "" : `(${literals})`}`
  return Effect.forEach([`PREPARE suspect AS ${text}`, explain, "DEALLOCATE suspect"], (step) =>
    query((sql) => sql.unsafe(step)),
  ).pipe(Effect.map(([, lines]) => lines.map((line) => line["QUERY PLAN"]).join("\n")))
}

/** Each statement of the operations that looked at too many rows, with its plan. */
const scansIn = (shape: Shape, { before = "", after = "" }, chosen = measured) =>
  Effect.gen(function* () {
    const url = yield* freshDatabase
    const store = postgresAt(url)
    const scans: Array<string> = []
    let current: string | null = null

    const meter = (executor: SqlExecutor["Type"]) => ({
      ...executor,
      run: (statement) =>
        Effect.gen(function* () {
          const operation = current
          if (operation === null) return yield* executor.run(statement)
          const [start, rows, end] = yield* Effect.all([visited, executor.run(statement), visited])
          if (end - start > MOST_ROWS)
            scans.push(`${operation}: ${end - start} rows\n${yield* planOf(...statement.compile())}`)
          return rows
        }).pipe(Effect.provideService(SqlExecutor, executor)),
    })
    const metered = (transaction) => (work) => transaction(Effect.updateService(work, SqlExecutor, meter))
    const database = Effect.map(Database, (plain) => ({
      ...plain,
      read: metered(plain.read),
      write: metered(plain.write),
      writeAlone: metered(plain.writeAlone),
    }))
    const writer = Layer.provide(Layer.effect(Database, database), store.writer)
    const snapshots = Layer.succeed(Snapshots, stillFolder)
    const heddle = yield* withPuppet({ snapshots, store: { ...store, writer, shellFeed: postgresShellFeed } })
    const restart = heddle.steps({ type: "restart" })
    yield* heddle.thread(["hello"], { threadId: "early", ...onEcho })
    yield* Effect.all([sql(url, before), storeHistory(store, shape), sql(url, after)])
    yield* turn(heddle, threadId, onEcho)

    for (const [name, operation] of Object.entries(chosen)) {
      current = name
      yield* operation(Object.assign(heddle, { restart }), shape)
    }
    return scans
  })

const large = { turns: 1000, threads: 1000 }

it.scoped.each([
  ["no statistics", {}],
  ["the statistics of a small store", { before: "VACUUM ANALYZE" }],
  ["true statistics", { after: "VACUUM ANALYZE" }],
])("no operation goes through a table or a history, with %s", ([, statistics]) =>
  Effect.map(scansIn(large, statistics), (scans) => expect(scans.join("\n\n")).toBe("")),
)

it.scoped("the measure catches a missing index", () =>
  Effect.gen(function* () {
    const archived = { archived: measured["a page of archived threads"] }
    const after = "DROP INDEX threads_by_archived, threads_by_root"
    expect(yield* scansIn({ turns: 1, threads: 700 }, { after }, archived)).toEqual([
      expect.stringMatching(/^archived: 70/),
    ])
  }),
)
