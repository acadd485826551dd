import type { EventOf } from "@heddle/contracts"
import * as Effect from "effect/Effect"
import { fromJson, type RunRow } from "../../projection/tables.ts"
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
export const IS_GIVEN_UP = `EXISTS (
  SELECT 1 FROM provider_threads given WHERE given.imported = 1 AND given.native_id = p.native_id AND given.thread_id = p.thread_id)`

/** The native sessions that Heddle opened itself, with their threads. */
export const readOwnSessions: Query<ReadonlyMap<string, string>> = query(
  (sql) => sql<{ native_id: string; thread_id: string }>`
    SELECT native_id, thread_id FROM provider_threads p WHERE imported = 0 AND NOT ${sql.literal(IS_GIVEN_UP)}`,
).pipe(Effect.map((rows) => new Map(rows.map((row) => [row.native_id, row.thread_id]))))
