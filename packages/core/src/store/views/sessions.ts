/** What the store knows of native sessions: which were imported, which are in use, and which are spent. */
import type { EventOf } from "@heddle/contracts"
import * as Effect from "effect/Effect"
import { fromJson, type ProviderThreadRow, type RunRow } from "../../projection/tables.ts"
import { type Query, query } from "../Database.ts"

export type ImportedRun = EventOf<"run.imported">["data"]
export type PastImport = Omit<EventOf<"thread.imported">["data"], "report">

const factsOf = <A>(rows: ReadonlyArray<{ readonly data: string }>): ReadonlyArray<A> =>
  rows.map(({ data }) => fromJson<A>(data))

/** Oldest first. */
export const readImportedRuns = (threadId: string): Query<ReadonlyArray<ImportedRun>> =>
  query(
    (sql) => sql<{ data: string }>`
      SELECT data FROM events WHERE thread_id = ${threadId} AND type = 'run.imported' ORDER BY sequence`,
  ).pipe(Effect.map(factsOf<ImportedRun>))

/** A thread has one active run at a time, so the mark of an imported one comes before the next start. */
export const isImportedRun = ({ thread_id, started_sequence }: RunRow): Query<boolean> =>
  query(
    (sql) => sql<{ type: string }>`
      SELECT type FROM events
      WHERE thread_id = ${thread_id} AND sequence > ${started_sequence} AND type IN ('run.imported', 'run.started')
      ORDER BY sequence LIMIT 1`,
  ).pipe(Effect.map(([next]) => next?.type === "run.imported"))

export const readLastImport = (threadId: string): Query<PastImport | null> =>
  query(
    (sql, { indexedBy }) => sql<{ data: string }>`
      SELECT data FROM events ${indexedBy("import_events")}
      WHERE thread_id = ${threadId} AND type = 'thread.imported' ORDER BY sequence DESC LIMIT 1`,
  ).pipe(Effect.map((rows) => factsOf<PastImport>(rows)[0] ?? null))

export interface SessionImport {
  readonly threadId: string
  readonly deleted: 0 | 1
  readonly session: string
  readonly bytes: number
}

/** The newest import of each session, into a living thread if there is one. */
export const readSessionImports: Query<ReadonlyMap<string, SessionImport>> = query(
  (sql, { textAt, integerAt, indexedBy }) => sql<SessionImport>`
    SELECT t.id AS "threadId", t.deleted, ${textAt("e.data", "session")} AS session,
      ${integerAt("e.data", "bytes")} AS bytes
    FROM events e ${indexedBy("import_events")} JOIN threads t ON t.id = e.thread_id
    WHERE e.type = 'thread.imported' ORDER BY t.deleted DESC, e.at, e.sequence`,
).pipe(Effect.map((rows) => new Map(rows.map((row) => [row.session, row]))))

/** Whether the session `p` was left to a person who had gone on in it when its thread was deleted. */
const IS_GIVEN_UP = `EXISTS (
  SELECT 1 FROM provider_threads given WHERE given.imported = 1 AND given.native_id = p.native_id AND given.thread_id = p.thread_id)`

/** The native sessions that Heddle opened itself, with their threads. */
export const readOwnSessions: Query<ReadonlyMap<string, string>> = query(
  (sql) => sql<{ native_id: string; thread_id: string }>`
    SELECT native_id, thread_id FROM provider_threads p WHERE imported = 0 AND NOT ${sql.literal(IS_GIVEN_UP)}`,
).pipe(Effect.map((rows) => new Map(rows.map((row) => [row.native_id, row.thread_id]))))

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
