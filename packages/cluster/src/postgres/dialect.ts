import * as Statement from "@effect/sql/Statement"
import * as PgClient from "@effect/sql-pg/PgClient"
import type { Dialect } from "@heddle/core/ports"
import { query, queryOne, type Sql } from "@heddle/core/ports"
import * as Effect from "effect/Effect"
import { searchIndex } from "./search.ts"
import { asJson } from "./values.ts"

export const sql: Sql = Statement.make(
  Effect.dieMessage("An executor runs statements"),
  PgClient.makeCompiler(),
  [],
  undefined,
)

const valueAt = (column: string, path: string): string => `(${asJson(column)} #>> '{${path.replaceAll(".", ",")}}')`

const OWN_TABLES = sql`pg_class WHERE relnamespace = to_regnamespace(quote_ident(current_schema())) AND relkind = 'r'`

const readSize: Dialect["readSize"] = queryOne(
  () => sql<{ bytes: number }>`SELECT sum(pg_total_relation_size(oid)) AS bytes FROM ${OWN_TABLES}`,
).pipe(Effect.map((row) => ({ bytes: row?.bytes ?? 0, freeBytes: 0 })))

const compact: Dialect["compact"] = Effect.gen(function* () {
  const tables = yield* query(() => sql<{ name: string }>`SELECT oid::regclass::text AS name FROM ${OWN_TABLES}`)
  for (const text of ["COMMIT", `VACUUM (FULL, ANALYZE) ${tables.map(({ name }) => name).join(", ")}`, "BEGIN"])
    yield* query(() => sql.unsafe(text))
})

export const dialect: Dialect = {
  textAt: (column, path) => sql.literal(`(${valueAt(column, path)} COLLATE "C")`),
  integerAt: (column, path) => sql.literal(`${valueAt(column, path)}::bigint`),
  objectIn: (column) => sql.literal(`${column}::jsonb`),
  withEntry: (column, key, value) =>
    sql`coalesce(${sql.literal(column)}, '{}')::jsonb || jsonb_build_object(${key}, ${value})`,
  entriesOf: (column) => sql.literal(`jsonb_each_text(${column}::jsonb)`),
  tableOf: (values) => sql`unnest(${values}::text[]) value`,
  // The offset keeps the planner from merging the subquery into the join.
  lookUp: (table, alias, condition) =>
    sql`LEFT JOIN LATERAL (SELECT * FROM ${sql(table)} ${sql(alias)} WHERE ${condition} OFFSET 0) ${sql(alias)} ON true`,
  indexedBy: () => sql``,
  // A quote within a JSON string is escaped, so a message that quotes such an entry does not match.
  blobIdsUnder: (keys) => sql`
    SELECT found[1] FROM contents, regexp_matches(body, ${`"(?:${keys.join("|")})":"([0-9a-f]+)"`}, 'g') found
    WHERE body LIKE '%lobId"%'`,
  search: searchIndex,
  // PostgreSQL has no such check that every user may run. A bad page fails the statement that reads it.
  readBadPages: Effect.succeed([]),
  readSize,
  compact,
}
