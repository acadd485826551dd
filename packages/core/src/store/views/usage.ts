import type { EventOf } from "@heddle/contracts"
import * as Effect from "effect/Effect"
import { type Query, query } from "../Database.ts"
import { decodeEvent } from "../log/facts.ts"
import { isPublished } from "../log/staging.ts"

export type RecordedUsage = EventOf<"usage.recorded">["data"] & {
  readonly threadId: string
  readonly sequence: number
  /** In milliseconds. */
  readonly at: number
}

interface Row {
  readonly thread_id: string
  readonly sequence: number
  readonly at: number
  readonly data: string
}

const usageIn = ({ thread_id, sequence, at, data }: Row): RecordedUsage => ({
  ...decodeEvent<EventOf<"usage.recorded">>(thread_id, "usage.recorded", data).data,
  threadId: thread_id,
  sequence,
  at,
})

/** The next page of usage events after the given one, of one thread or of all, in the order of the log's key. */
export const readUsage = (
  threadId: string | undefined,
  after: Pick<RecordedUsage, "threadId" | "sequence"> | undefined,
  limit: number,
): Query<ReadonlyArray<RecordedUsage>> =>
  query((sql) => {
    const range =
      threadId === undefined
        ? sql`(thread_id, sequence) > (${after?.threadId ?? ""}, ${after?.sequence ?? 0})`
        : sql`thread_id = ${threadId} AND sequence > ${after?.sequence ?? 0}`
    return sql<Row>`
      SELECT thread_id, sequence, at, data FROM events
      WHERE type = 'usage.recorded' AND ${range} AND ${isPublished(sql, "events")}
      ORDER BY thread_id, sequence LIMIT ${limit}`
  }).pipe(Effect.map((rows) => rows.map(usageIn)))

export const readLastUsage = (threadId: string): Query<RecordedUsage | null> =>
  query(
    (sql) => sql<Row>`
      SELECT thread_id, sequence, at, data FROM events
      WHERE thread_id = ${threadId} AND type = 'usage.recorded' ORDER BY sequence DESC LIMIT 1`,
  ).pipe(Effect.map(([row]) => (row === undefined ? null : usageIn(row))))

/** Whether the thread has gained an item since this usage was recorded. */
export const hasItemAfter = ({ threadId, sequence }: RecordedUsage): Query<boolean> =>
  query(
    (sql) => sql`
      SELECT sequence FROM events WHERE thread_id = ${threadId} AND sequence > ${sequence} AND type = 'item.added' LIMIT 1`,
  ).pipe(Effect.map((rows) => rows.length > 0))
