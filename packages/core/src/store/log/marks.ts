import * as Effect from "effect/Effect"
import type { ThreadState } from "../../domain/thread.ts"
import { type Query, query } from "../Database.ts"

/** Which thread it is, and how far its log has come. */
export type ThreadMark = Pick<ThreadState, "id" | "createdAt" | "sequence" | "deleted">

/** Newest first, among those created before the position, deleted ones too. */
export const readThreadMarks = (
  before: number,
  limit: number,
): Query<ReadonlyArray<ThreadMark & { readonly position: number }>> =>
  query(
    (sql, { textAt, integerAt }) => sql<{
      position: number
      id: string
      createdAt: string
      sequence: number
      deleted: 0 | 1
    }>`
      SELECT position, id, ${textAt("state", "createdAt")} AS "createdAt",
        ${integerAt("state", "sequence")} AS sequence, deleted
      FROM threads WHERE position < ${before} ORDER BY position DESC LIMIT ${limit}`,
  ).pipe(Effect.map((rows) => rows.map((row) => ({ ...row, deleted: row.deleted === 1 }))))
