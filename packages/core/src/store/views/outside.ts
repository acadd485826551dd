import * as Effect from "effect/Effect"
import type { ProviderThreadRow, RunRow } from "../../projection/tables.ts"
import { type Query, query } from "../Database.ts"

/** These keep a look at the sessions the same size, however long the thread is. */
const MOST_SESSIONS = 16
const MOST_RUNS = 64

/** The newest native sessions that Heddle made for the thread, and that have had a run. */
export const readRecentSessions = (threadId: string): Query<ReadonlyArray<ProviderThreadRow>> =>
  query(
    (sql) => sql<ProviderThreadRow>`
      SELECT * FROM provider_threads WHERE thread_id = ${threadId} ORDER BY opened_sequence DESC LIMIT ${MOST_SESSIONS}`,
  ).pipe(Effect.map((rows) => rows.filter(({ imported, last_run_id }) => imported === 0 && last_run_id !== null)))

/** The thread's last runs that started and ended, newest first. */
export const readRecentRuns = (threadId: string): Query<ReadonlyArray<RunRow>> =>
  query(
    (sql) => sql<RunRow>`
      SELECT * FROM runs WHERE thread_id = ${threadId} AND started_at IS NOT NULL AND ended_at IS NOT NULL
      ORDER BY ordinal DESC LIMIT ${MOST_RUNS}`,
  ).pipe(Effect.map((rows) => rows.toSorted((a, b) => (b.started_sequence ?? 0) - (a.started_sequence ?? 0))))
