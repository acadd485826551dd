import * as Effect from "effect/Effect"
import { type Change, type Columns, keyOf, primaryKeys, type TableName, tableNames } from "../../projection/tables.ts"
import { type Query, query } from "../Database.ts"
import { insertRows } from "../insert.ts"
import { indexItems } from "./messages.ts"
import { linkAncestors } from "./tree.ts"

interface RowChange {
  readonly op: Change["op"]
  readonly table: TableName
  readonly row: Columns
}

/** One change for each row, with the effect of all those given. An insert and a delete cancel out. */
const coalesce = (changes: ReadonlyArray<RowChange>): ReadonlyArray<RowChange> => {
  const byRow = new Map<string, RowChange>()
  for (const change of changes) {
    const key = change.table + keyOf(change.table, change.row)
    const earlier = byRow.get(key)
    if (earlier === undefined) byRow.set(key, change)
    else if (change.op === "update") byRow.set(key, { ...earlier, row: { ...earlier.row, ...change.row } })
    else if (earlier.op === "update") byRow.set(key, change)
    else byRow.delete(key)
  }
  return [...byRow.values()]
}

const changeRow = ({ op, table, row }: RowChange): Query<unknown> =>
  query((sql) => {
    const key: ReadonlyArray<string> = primaryKeys[table]
    const where = sql.and(key.map((column) => sql`${sql(column)} = ${row[column]}`))
    return op === "delete"
      ? sql`DELETE FROM ${sql(table)} WHERE ${where}`
      : sql`UPDATE ${sql(table)} SET ${sql.update(row, key)} WHERE ${where}`
  })

export const applyChanges = (changes: ReadonlyArray<Change>): Query<void> =>
  Effect.gen(function* () {
    const rowChanges = coalesce(changes)
    for (const table of tableNames) {
      const inserted = rowChanges.filter((change) => change.op === "insert" && change.table === table)
      if (inserted.length > 0)
        yield* insertRows(
          table,
          inserted.map(({ row }) => row),
        )
    }
    for (const change of rowChanges) if (change.op !== "insert") yield* changeRow(change)

    const items = rowChanges.filter(({ table }) => table === "items").map(({ row }) => row)
    // A change of status alone brings no new text.
    yield* indexItems(items.filter((row) => row.status !== "running" && "finished_sequence" in row))

    // Links to ancestors depend on other threads' runs, so they are the only columns that the store fills in.
    for (const { op, table, row } of changes) {
      if (op === "update" && table === "runs" && row.id !== undefined && (row.depth ?? 0) > 1)
        yield* linkAncestors(row.id)
    }
  })
