import { statSync } from "node:fs"
import * as Effect from "effect/Effect"
import { vi } from "vitest"
import { databaseFile } from "../../src/store/sqlite/layer.ts"
import { openFile } from "../store/file.ts"

export interface Cost {
  readonly statements: number
  /** The rows that SQLite looked at, to read or to change, whether or not they matched. */
  readonly rows: number
  /** The size of the values that statements were given, and of the rows that they gave. */
  readonly bytesIn: number
  readonly bytesOut: number
  /** The pages that went to the write-ahead log. */
  readonly pages: number
}

const sizeOf = (values: ReadonlyArray<unknown>): number => JSON.stringify(values).length

/**
 * Gives a function that measures what an operation asks of the store. It records the operation's statements, and
 * runs them again on views that hide each table, count the rows that pass, and ignore changes.
 */
export const meterOn = (data: string) =>
  Effect.gen(function* () {
    const file = yield* openFile(data)
    let rows = 0
    file.function("visit", (_: unknown) => ++rows)
    const tables = file.pragma("table_list").filter(({ type, name }) => type === "table" && !name.startsWith("sqlite_"))
    for (const { name } of tables) {
      // A column that every index holds, so that SQLite asks before it applies any other condition.
      const columns = file.pragma(`table_info(${name})`).map((column) => column.name)
      const column = ["threads", "streams"].includes(name) ? "position" : columns.find((c) => c === "thread_id")
      file.exec(`
        CREATE TEMP VIEW ${name} AS SELECT * FROM main.${name} WHERE visit(${column ?? columns[0]});
        CREATE TEMP TRIGGER update_${name} INSTEAD OF UPDATE ON ${name} BEGIN SELECT 1; END;
        CREATE TEMP TRIGGER delete_${name} INSTEAD OF DELETE ON ${name} BEGIN SELECT 1; END`)
    }
    const statement = Object.getPrototypeOf(file.prepare("SELECT 1"))
    const frameBytes = file.pragma("page_size", { simple: true }) + 24

    const record = <E>(operation: Effect.Effect<unknown, E>) =>
      Effect.acquireUseRelease(
        Effect.sync(() => [vi.spyOn(statement, "all"), vi.spyOn(statement, "run")]),
        (spies) =>
          Effect.map(operation, () =>
            spies.flatMap(({ mock }) =>
              mock.calls.map((values, index) => ({
                text: mock.contexts[index].source,
                values: values.flat(),
                result: mock.results[index].value,
              })),
            ),
          ),
        (spies) => Effect.sync(() => spies.map((spy) => spy.mockRestore())),
      )

    return <E>(operation: Effect.Effect<unknown, E>): Effect.Effect<Cost, E> =>
      Effect.gen(function* () {
        file.pragma("wal_checkpoint(TRUNCATE)")
        const calls = yield* record(operation)
        const pages = Math.floor(statSync(`${databaseFile(data)}-wal`).size / frameBytes)
        rows = 0
        for (const { text, values } of calls.filter(({ text }) => /^\s*(SELECT|WITH|UPDATE|DELETE)/.test(text))) {
          const again = file.prepare(text)
          again[again.reader ? "all" : "run"](values)
        }
        return {
          statements: calls.length,
          rows,
          bytesIn: sizeOf(calls.flatMap(({ values }) => values)),
          bytesOut: sizeOf(calls.flatMap(({ result }) => (Array.isArray(result) ? result : []))),
          pages,
        }
      })
  })
