import type { Fragment } from "@effect/sql/Statement"
import type { StorageFailed } from "@heddle/contracts"
import * as Effect from "effect/Effect"
import { nextTurnOfEventLoop } from "../../eventLoop.ts"
import { Database, Fence, type Query, query, queryOne, type Sql } from "../Database.ts"
import { discardItems } from "../views/messages.ts"

/**
 * An import is too large for one transaction, so it writes ahead of the thread's row, where no reader looks.
 * This marks where the thread ended before it. Its last transaction drops the mark, and so shows it all at once.
 */
export interface Staging {
  readonly thread_id: string
  readonly sequence: number
  readonly run_count: number
  readonly blob_row: number
}

/** Where a thread ends before an import. Both are 0 for a new one. */
export interface Mark {
  readonly sequence: number
  readonly runCount: number
}

export const isMark = (staging: Mark | "last" | undefined): staging is Mark => typeof staging === "object"

const ROWS_PER_DISCARD = 200

/** A condition on a row of `events` or `contents`, which the query knows by this name. */
export const isPublished = (sql: Sql, row: string): Fragment => sql`NOT EXISTS (
  SELECT 1 FROM stagings WHERE stagings.thread_id = ${sql(row)}.thread_id AND stagings.sequence < ${sql(row)}.sequence)`

/** The bound of a range of one thread's sequences. */
export const lastPublished = (sql: Sql, threadId: string): Fragment =>
  sql`coalesce((SELECT sequence FROM stagings WHERE thread_id = ${threadId}), ${Number.MAX_SAFE_INTEGER})`

export const beginStaging = (threadId: string, { sequence, runCount }: Mark): Query<unknown> =>
  query(
    (sql) => sql`
      INSERT INTO stagings (thread_id, sequence, run_count, blob_row)
      SELECT ${threadId}, ${sequence}, ${runCount}, coalesce(max(rowid), 0) FROM blobs WHERE thread_id = ${threadId}
      ON CONFLICT DO NOTHING`,
  )

const endStaging = (threadId: string): Query<unknown> =>
  query((sql) => sql`DELETE FROM stagings WHERE thread_id = ${threadId}`)

/** Drops the mark, and lists the stream if it begins past it. */
export const publishStaged = (threadId: string): Query<unknown> =>
  Effect.zipRight(
    query(
      (sql) => sql`
        INSERT INTO streams (thread_id) SELECT thread_id FROM stagings WHERE thread_id = ${threadId} AND sequence = 0`,
    ),
    endStaging(threadId),
  )

export const readStaging = (threadId: string): Query<Staging | null> =>
  queryOne((sql) => sql<Staging>`SELECT * FROM stagings WHERE thread_id = ${threadId}`)

export const readStagedIds: Query<ReadonlyArray<string>> = query((sql) => sql<Staging>`SELECT * FROM stagings`).pipe(
  Effect.map((rows) => rows.map(({ thread_id }) => thread_id)),
)

/** Gives the number of rows that it removed. */
const discardPage = (threadId: string, table: string, key: string, column: string, after: number): Query<number> =>
  query(
    (sql) => sql`
      DELETE FROM ${sql(table)} WHERE (${sql.literal(key)}) IN (
        SELECT ${sql.literal(key)} FROM ${sql(table)}
        WHERE thread_id = ${threadId} AND ${sql.literal(column)} > ${after} LIMIT ${ROWS_PER_DISCARD})
      RETURNING 1`,
  ).pipe(Effect.map((rows) => rows.length))

/** Removes what an import that did not finish wrote, a page at a time, so that other threads go on meanwhile. */
export const discardStaged = (threadId: string): Effect.Effect<void, StorageFailed, Database> =>
  Effect.gen(function* () {
    const database = yield* Database
    const staging = yield* database.read(readStaging(threadId))
    if (staging === null) return
    const checkOwner = yield* Fence
    const write = <A>(work: Query<A>) => database.write(Effect.zipRight(checkOwner([threadId]), work))
    while ((yield* write(discardItems(threadId, staging.run_count))) > 0) yield* nextTurnOfEventLoop
    const tables = [
      ["runs", "id", "ordinal", staging.run_count],
      ["contents", "id", "sequence", staging.sequence],
      ["events", "thread_id, sequence", "sequence", staging.sequence],
      ["blobs", "rowid", "rowid", staging.blob_row],
    ] as const
    for (const [table, key, column, after] of tables) {
      while ((yield* write(discardPage(threadId, table, key, column, after))) > 0) yield* nextTurnOfEventLoop
    }
    yield* write(endStaging(threadId))
  })

/** For the start, when no import can be under way. */
export const discardAllStaged: Effect.Effect<void, StorageFailed, Database> = Effect.gen(function* () {
  for (const threadId of yield* (yield* Database).read(readStagedIds)) yield* discardStaged(threadId)
})
