import { createHash } from "node:crypto"
import type { SqlError } from "@effect/sql/SqlError"
import type { StorageFailed } from "@heddle/contracts"
import { type Database, insertRows, type Query, query, type SqlExecutor } from "@heddle/core/ports"
import * as Effect from "effect/Effect"
import { MigrationFailed } from "./errors.ts"
import { forEachPage, type Reader, type Row, sourceBytesOf } from "./pages.ts"
import { TABLES, type Table } from "./tables.ts"

const sha256 = (data: string | Uint8Array): string => createHash("sha256").update(data).digest("hex")

/** Of a set of rows, whatever their order. Bytes count as their SHA-256, which may stand in their place. */
class Digest {
  rows = 0
  #sum = 0n

  add(rows: ReadonlyArray<Row>): void {
    for (const row of rows) {
      const values = Object.values(row).map((value) => (value instanceof Uint8Array ? sha256(value) : value))
      this.#sum += BigInt(`0x${sha256(JSON.stringify(values))}`)
    }
    this.rows += rows.length
  }

  equals(other: Digest): boolean {
    return this.rows === other.rows && this.#sum === other.#sum
  }
}

/** The target's transaction is the one that the work runs in. */
const inTarget: Reader<SqlError, SqlExecutor> = (work) => work

/** Inserts are only sent, and would pile up in memory unless an answer were waited for. */
const insertPage = ({ name }: Table, rows: ReadonlyArray<Row>): Query<unknown> =>
  Effect.zipRight(
    insertRows(name, rows),
    query((sql) => sql`SELECT 1`),
  )

/** The rows came with their numbers, so the next ones must start after them. */
const advanceIdentity = (table: string, column: string): Query<unknown> =>
  query(
    (sql) => sql`
      SELECT setval(pg_get_serial_sequence(${table}, ${column}), coalesce(max(${sql(column)}), 0) + 1, false)
      FROM ${sql(table)}`,
  )

type OnBytes = (step: "copy" | "compare", done: number, total: number) => Effect.Effect<void>

/** Copies the log into the transaction at hand, reads it back, and compares the two. Gives its size in bytes. */
export const copyLog = (source: Database["Type"], onBytes: OnBytes) =>
  Effect.gen(function* () {
    const total = (yield* source.read(Effect.forEach(TABLES, sourceBytesOf))).reduce((sum, bytes) => sum + bytes)
    const done = { copy: 0, compare: 0 }
    const count = (step: keyof typeof done, digest: Digest) => (rows: ReadonlyArray<Row>, bytes: number) =>
      Effect.suspend(() => {
        digest.add(rows)
        done[step] += bytes
        return onBytes(step, Math.min(done[step], total), total)
      })
    const tables = TABLES.map((table) => ({ table, sent: new Digest(), stored: new Digest() }))

    const inSource: Reader<StorageFailed, never> = source.read
    yield* onBytes("copy", 0, total)
    for (const { table, sent } of tables) {
      yield* forEachPage(inSource, "source", table, (rows, bytes) =>
        Effect.zipRight(insertPage(table, rows), count("copy", sent)(rows, bytes)),
      )
    }
    yield* advanceIdentity("streams", "position")
    yield* advanceIdentity("contents", "id")

    for (const { table, sent, stored } of tables) {
      yield* forEachPage(inTarget, "target", table, count("compare", stored))
      if (stored.equals(sent)) continue
      return yield* new MigrationFailed({
        message: `The copy of ${table.name} differs from the source (${stored.rows} rows for ${sent.rows}), so nothing was kept. Check the database for triggers, and its server's log.`,
      })
    }
    return total
  })
