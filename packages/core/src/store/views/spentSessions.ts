import * as Effect from "effect/Effect"
import { type Query, query } from "../Database.ts"
import { IS_GIVEN_UP } from "./imports.ts"

/** A native session that Heddle made for a thread which is deleted, and that no fork can open any more. */
export interface SpentSession {
  readonly instance_id: string
  readonly native_id: string
  readonly driver: string
  /** The thread whose delete left it spent, and the time of that. */
  readonly thread_id: string
  readonly at: number
}

/** A run keeps its cursor for as long as a living thread has it on a path. */
const HAS_CURSOR = `EXISTS (
  SELECT 1 FROM runs r WHERE r.thread_id = p.thread_id AND r.provider_thread_id = p.id AND r.native_position IS NOT NULL)`

/** Notes the spent sessions of a deleted thread, whose log has just been blanked. */
export const noteSpentSessions = (
  ownerId: string,
  { thread_id, at }: Pick<SpentSession, "thread_id" | "at">,
): Query<unknown> =>
  query(
    (sql) => sql`
      INSERT INTO spent_sessions (instance_id, native_id, driver, thread_id, at)
      SELECT p.instance_id, p.native_id, p.driver, ${thread_id}, ${at} FROM provider_threads p
      WHERE p.thread_id = ${ownerId} AND p.imported = 0 AND NOT ${sql.literal(HAS_CURSOR)}
        AND NOT ${sql.literal(IS_GIVEN_UP)}
      ON CONFLICT DO NOTHING`,
  )

/** One that the user has imported is left out, until that thread and its forks are deleted too. */
export const readSpentSessions: Query<ReadonlyArray<SpentSession>> = query(
  (sql) => sql<SpentSession>`
    SELECT s.* FROM spent_sessions s WHERE NOT EXISTS (
      SELECT 1 FROM provider_threads p WHERE p.imported = 1 AND p.native_id = s.native_id AND ${sql.literal(HAS_CURSOR)})`,
)

export const dropSpentSessions = (sessions: ReadonlyArray<SpentSession>): Query<void> =>
  Effect.forEach(
    sessions,
    ({ instance_id, native_id }) =>
      query((sql) => sql`DELETE FROM spent_sessions WHERE instance_id = ${instance_id} AND native_id = ${native_id}`),
    { discard: true },
  )
