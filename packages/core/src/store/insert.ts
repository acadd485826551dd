/** Writes many rows in few statements, since a statement costs several times what one more row does. */
import type { Fragment } from "@effect/sql/Statement"
import { chunksOf } from "effect/Array"
import * as Effect from "effect/Effect"
import { type Query, query, type Sql } from "./Database.ts"

type Row = Record<string, unknown>

/** Far below any limit on parameters, and it bounds how many forms of a statement get prepared. */
const ROWS_PER_STATEMENT = 32

const inChunks = (rows: ReadonlyArray<Row>, write: (chunk: ReadonlyArray<Row>) => Query<unknown>): Query<void> => {
  if (rows.length === 0) return Effect.void
  return rows.length <= ROWS_PER_STATEMENT
    ? write(rows)
    : Effect.forEach(chunksOf(rows, ROWS_PER_STATEMENT), write, { discard: true })
}

/** The rows as a table. It begins with none of `table`'s own, from which PostgreSQL takes the types of the values. */
const rowsLike = (sql: Sql, table: string, columns: ReadonlyArray<string>, rows: ReadonlyArray<Row>): Fragment => {
  const texts = [`SELECT ${columns.join(", ")} FROM "${table}" WHERE false UNION ALL SELECT `]
  const values: Array<unknown> = []
  for (const row of rows) {
    for (const column of columns) {
      if (values.length > 0) texts.push(column === columns[0] ? " UNION ALL SELECT " : ", ")
      values.push(row[column])
    }
  }
  texts.push("")
  return sql(Object.assign(texts, { raw: texts }), ...values)
}

export const insertRows = (table: string, rows: ReadonlyArray<Row>): Query<void> =>
  inChunks(rows, (chunk) => query((sql) => sql`INSERT INTO ${sql(table)} ${sql.insert(chunk)}`))

/** Every row has the same columns: those of the key, and those to set. */
export const updateRows = (table: string, key: ReadonlyArray<string>, rows: ReadonlyArray<Row>): Query<void> => {
  const columns = Object.keys(rows[0] ?? {})
  const set = columns.filter((column) => !key.includes(column)).map((column) => `${column} = given.${column}`)
  const where = key.map((column) => `"${table}".${column} = given.${column}`)
  return inChunks(rows, (chunk) =>
    query(
      (sql) => sql`
        UPDATE ${sql(table)} SET ${sql.literal(set.join(", "))}
        FROM (${rowsLike(sql, table, columns, chunk)}) given WHERE ${sql.literal(where.join(" AND "))}`,
    ),
  )
}

export const deleteRows = (table: string, key: ReadonlyArray<string>, rows: ReadonlyArray<Row>): Query<void> =>
  inChunks(rows, (chunk) =>
    query((sql) => {
      const each = chunk.map((row) => sql.and(key.map((column) => sql`${sql.literal(column)} = ${row[column]}`)))
      return sql`DELETE FROM ${sql(table)} WHERE ${sql.or(each)}`
    }),
  )

/** The rows that have these keys, each of which has the same columns. */
export const selectRows = <Found extends object>(
  table: string,
  keys: ReadonlyArray<Row>,
): Query<ReadonlyArray<Found>> => {
  const columns = Object.keys(keys[0] ?? {})
  const where = columns.map((column) => `found.${column} = given.${column}`).join(" AND ")
  return Effect.forEach(chunksOf(keys, ROWS_PER_STATEMENT), (chunk) =>
    query(
      (sql) => sql<Found>`
        SELECT found.* FROM (${rowsLike(sql, table, columns, chunk)}) given CROSS JOIN ${sql(table)} found
        WHERE ${sql.literal(where)}`,
    ),
  ).pipe(Effect.map((found) => found.flat()))
}
