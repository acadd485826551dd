import { statSync } from "node:fs"
import { type Constructor, type Fragment, unsafeFragment } from "@effect/sql/Statement"
import * as Effect from "effect/Effect"
import { query, queryOne } from "../Database.ts"
import type { Dialect } from "../dialect.ts"
import { isDamage, rootMessage } from "../errors.ts"
import { ftsIndex, rewriteIndex } from "./fts.ts"

const valueAt = (column: string, path: string): Fragment => unsafeFragment(`${column} ->> '$.${path}'`)

/** The search index is a projection, and has a check of its own. */
const readBadPages: Dialect["readBadPages"] = query(
  (sql) => sql<{ integrity_check: string }>`PRAGMA integrity_check`,
).pipe(
  Effect.map((rows) => rows.map((row) => row.integrity_check).filter((line) => line !== "ok" && !/fts5/i.test(line))),
  Effect.catchIf(isDamage, (failure) => Effect.succeed([rootMessage(failure)])),
)

const sizeOf = (file: string): number => statSync(file, { throwIfNoEntry: false })?.size ?? 0

const readSize = (filename: string): Dialect["readSize"] =>
  queryOne(
    (sql) =>
      sql<{ bytes: number }>`SELECT freelist_count * page_size AS bytes FROM pragma_freelist_count, pragma_page_size`,
  ).pipe(Effect.map((free) => ({ bytes: sizeOf(filename) + sizeOf(`${filename}-wal`), freeBytes: free?.bytes ?? 0 })))

const compact: Dialect["compact"] = Effect.zipRight(
  rewriteIndex,
  Effect.forEach(["COMMIT", "VACUUM", "PRAGMA wal_checkpoint(TRUNCATE)", "BEGIN"], (text) =>
    query((sql) => sql.unsafe(text)),
  ),
)

export const sqliteDialect = (sql: Constructor, filename: string): Dialect => ({
  textAt: valueAt,
  integerAt: valueAt,
  objectIn: (column) => unsafeFragment(column),
  withEntry: (column, key, value) =>
    sql`json_patch(coalesce(${sql.literal(column)}, '{}'), json_object(${key}, ${value}))`,
  entriesOf: (column) => unsafeFragment(`json_each(${column})`),
  tableOf: (values) => sql`json_each(${JSON.stringify(values)})`,
  lookUp: (table, alias, condition) => sql`${sql.literal(`LEFT JOIN ${table} ${alias}`)} ON ${condition}`,
  indexedBy: (index) => unsafeFragment(`INDEXED BY ${index}`),
  blobIdsUnder: (keys) => sql`
    SELECT node.atom FROM contents, json_tree(contents.body) AS node
    WHERE contents.body LIKE '%blobId"%' AND node.key IN ${sql.in(keys)} AND node.atom IS NOT NULL`,
  search: ftsIndex,
  readBadPages,
  readSize: readSize(filename),
  compact,
})
