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
    return sql<{ thread_id: string; sequence: number; at: number; data: string }>`
      SELECT thread_id, sequence, at, data FROM events
      WHERE type = 'usage.recorded' AND ${range} AND ${isPublished(sql, "events")}
      ORDER BY thread_id, sequence LIMIT ${limit}`
  }).pipe(
    Effect.map((rows) =>
      rows.map(({ thread_id, sequence, at, data }) => ({
        ...decodeEvent<EventOf<"usage.recorded">>(thread_id, "usage.recorded", data).data,
        threadId: thread_id,
        sequence,
        at,
      })),
    ),
  )
