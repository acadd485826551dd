import { chunksOf } from "effect/Array"
import * as Effect from "effect/Effect"
import { type Query, query } from "./Database.ts"

/** Far below any limit on parameters, and it bounds how many forms of a statement get prepared. */
const ROWS_PER_STATEMENT = 32

export const insertRows = (table: string, rows: ReadonlyArray<Record<string, unknown>>): Query<void> =>
  Effect.forEach(
    chunksOf(rows, ROWS_PER_STATEMENT),
    (chunk) => query((sql) => sql`INSERT INTO ${sql(table)} ${sql.insert(chunk)}`),
    { discard: true },
  )
