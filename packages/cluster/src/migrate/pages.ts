import type { Fragment } from "@effect/sql/Statement"
import { type Query, query, queryOne, type Sql } from "@heddle/core/ports"
import * as Effect from "effect/Effect"
import { columnsOf, type Table } from "./tables.ts"

export type Row = Readonly<Record<string, string | number | Uint8Array | null>>

/** The source has rows that the target must not get. */
export type Side = "source" | "target"

const ROWS_PER_PAGE = 1000
/** A larger row is a page by itself. */
const BYTES_PER_PAGE = 4 * 2 ** 20
/** What a row's small columns count as. */
const BYTES_PER_ROW = 100

const wanted = (sql: Sql, { finished }: Table, side: Side): Fragment =>
  side === "source" && finished !== undefined ? finished(sql) : sql`1 = 1`

/** PostgreSQL would send bytes back as hex, which takes several times their size in memory. It hashes them instead. */
const selected = (table: Table, side: Side): ReadonlyArray<string> =>
  columnsOf(table).map((column) =>
    side === "target" && column === table.binary ? `encode(sha256(${column}), 'hex') AS ${column}` : column,
  )

const bytesOfRow = (sql: Sql, { large }: Table): Fragment =>
  sql.literal(large === undefined ? `${BYTES_PER_ROW}` : `${BYTES_PER_ROW} + octet_length(${large})`)

const select = <A>(table: Table, side: Side, what: (sql: Sql) => Fragment, last: Row | undefined, limit: number) =>
  query((sql) => {
    const key = sql.literal(table.key.join(", "))
    const after = last && sql`AND (${key}) > (${sql.csv(table.key.map((column) => sql`${last[column]}`))})`
    return sql<A & object>`
      SELECT ${what(sql)} FROM ${sql(table.name)} WHERE ${wanted(sql, table, side)} ${after ?? sql``}
      ORDER BY ${key} LIMIT ${limit}`
  })

/** Consecutive rows, in groups that each fit a page. */
const pagesOf = (sizes: ReadonlyArray<{ readonly bytes: number }>) => {
  const pages: Array<{ rows: number; bytes: number }> = []
  for (const { bytes } of sizes) {
    const open = pages.at(-1)
    if (open === undefined || open.bytes + bytes > BYTES_PER_PAGE) pages.push({ rows: 1, bytes })
    else Object.assign(open, { rows: open.rows + 1, bytes: open.bytes + bytes })
  }
  return pages
}

/** Runs a query on one of the two stores. */
export type Reader<E, R> = <A>(work: Query<A>) => Effect.Effect<A, E, R>

/** Visits a table that nobody writes to. Sizes are read ahead of the rows, so that a page is bounded in bytes too. */
export const forEachPage = <E, R, E2, R2>(
  read: Reader<E, R>,
  side: Side,
  table: Table,
  visit: (rows: ReadonlyArray<Row>, bytes: number) => Effect.Effect<unknown, E2, R2>,
): Effect.Effect<void, E | E2, R | R2> =>
  Effect.gen(function* () {
    const columns = (sql: Sql) => sql.literal(selected(table, side).join(", "))
    const size = (sql: Sql) => sql`${bytesOfRow(sql, table)} AS bytes`
    let last: Row | undefined
    while (true) {
      const sizes = yield* read(select<{ bytes: number }>(table, side, size, last, ROWS_PER_PAGE))
      if (sizes.length === 0) return
      for (const page of pagesOf(sizes)) {
        const rows: ReadonlyArray<Row> = yield* read(select<Row>(table, side, columns, last, page.rows))
        yield* visit(rows, page.bytes)
        last = rows.at(-1)
      }
    }
  })

/** The sum of the bytes that `forEachPage` tells of. */
export const sourceBytesOf = (table: Table): Query<number> =>
  queryOne(
    (sql) => sql<{ bytes: number | null }>`
      SELECT sum(${bytesOfRow(sql, table)}) AS bytes FROM ${sql(table.name)} WHERE ${wanted(sql, table, "source")}`,
  ).pipe(Effect.map((row) => row?.bytes ?? 0))
