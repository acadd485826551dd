import * as Effect from "effect/Effect"
import { type Change, type Columns, keyOf, primaryKeys, type TableName } from "../../projection/tables.ts"
import type { Query } from "../Database.ts"
import { deleteRows, insertRows, updateRows } from "../insert.ts"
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
    else if (change.op === "update")
      byRow.set(key, { op: earlier.op, table: earlier.table, row: Object.assign({}, earlier.row, change.row) })
    else if (earlier.op === "update") byRow.set(key, change)
    else byRow.delete(key)
  }
  return [...byRow.values()]
}

/** Changes that one statement can make. */
interface Alike extends Omit<RowChange, "row"> {
  readonly rows: Array<Columns>
}

const groupAlike = (changes: ReadonlyArray<RowChange>): Iterable<Alike> => {
  const groups = new Map<string, Alike>()
  for (const { op, table, row } of changes) {
    const form = op === "update" ? `${table} ${Object.keys(row)}` : table + op
    const group = groups.get(form)
    if (group === undefined) groups.set(form, { op, table, rows: [row] })
    else group.rows.push(row)
  }
  return groups.values()
}

const write = ({ op, table, rows }: Alike): Query<void> =>
  op === "insert"
    ? insertRows(table, rows)
    : (op === "update" ? updateRows : deleteRows)(table, primaryKeys[table], rows)

/** The runs that have started below another, in rounds. A run's parent is in an earlier round, or in none. */
const toLink = (changes: ReadonlyArray<Change>): ReadonlyArray<ReadonlyArray<string>> => {
  const roundOf = new Map<string, number>()
  const rounds: Array<Array<string>> = []
  for (const { op, table, row } of changes) {
    if (op !== "update" || table !== "runs" || row.id === undefined || !row.parent_id) continue
    const round = (roundOf.get(row.parent_id) ?? -1) + 1
    roundOf.set(row.id, round)
    rounds[round] ??= []
    rounds[round].push(row.id)
  }
  return rounds
}

export const applyChanges = (changes: ReadonlyArray<Change>): Query<void> =>
  Effect.gen(function* () {
    const rowChanges = coalesce(changes)
    for (const group of groupAlike(rowChanges)) yield* write(group)

    const items = rowChanges.filter(({ table }) => table === "items").map(({ row }) => row)
    // A change of status alone brings no new text.
    yield* indexItems(items.filter((row) => row.status !== "running" && "finished_sequence" in row))

    // Links to ancestors depend on other threads' runs, so they are the only columns that the store fills in.
    for (const runIds of toLink(changes)) yield* linkAncestors(runIds)
  })
