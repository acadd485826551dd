import * as Effect from "effect/Effect"
import { fromJson } from "../../projection/tables.ts"
import { type Query, query } from "../Database.ts"
import { insertRows } from "../insert.ts"

/** What streamed into an item since the last save. It is outside the log, and only recovery reads it. */
export interface PartialText {
  readonly threadId: string
  readonly itemId: string
  readonly start: number
  readonly text: string
}

/** Stored as JSON, since a piece may end in the middle of a surrogate pair. */
export const appendPartials = (partials: ReadonlyArray<PartialText>): Query<void> =>
  insertRows(
    "partials",
    partials.map(({ threadId, itemId, start, text }) => ({
      thread_id: threadId,
      item_id: itemId,
      start,
      text: JSON.stringify(text),
    })),
  )

export const clearPartials = (threadIds: ReadonlyArray<string>): Query<unknown> =>
  query((sql, { tableOf }) => sql`DELETE FROM partials WHERE thread_id IN (SELECT value FROM ${tableOf(threadIds)})`)

/** The saved text of each item, by item id. */
export const readPartials = (threadId: string): Query<ReadonlyMap<string, string>> =>
  query(
    (sql) => sql<{ item_id: string; text: string }>`
      SELECT item_id, text FROM partials WHERE thread_id = ${threadId} ORDER BY item_id, start`,
  ).pipe(
    Effect.map((rows) => {
      const texts = new Map<string, string>()
      for (const row of rows) texts.set(row.item_id, (texts.get(row.item_id) ?? "") + fromJson<string>(row.text))
      return texts
    }),
  )
