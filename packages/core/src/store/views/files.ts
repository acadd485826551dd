import type { SavedFiles } from "@heddle/contracts"
import * as Effect from "effect/Effect"
import type { Save } from "../../domain/commands/restoreFiles.ts"
import { fromJson, fromNullableJson, type OverlapRow, type RunRow, type SaveRow } from "../../projection/tables.ts"
import { type Query, query, queryOne } from "../Database.ts"

export type NamedOverlap = OverlapRow & { readonly other_thread_id: string }

/** What other threads did in a run's folder while it ran. A run that never reached its provider did nothing. */
export const readOverlaps = (runId: string): Query<ReadonlyArray<NamedOverlap>> =>
  query(
    (sql) => sql<NamedOverlap>`
      SELECT o.*, COALESCE(other.thread_id, o.thread_id) AS other_thread_id
      FROM "overlaps" o LEFT JOIN runs other ON other.id = o.other_run_id
      WHERE o.run_id = ${runId} AND (o.kind = 'restored' OR other.provider_thread_id IS NOT NULL)`,
  )

/** The thread's own runs that changed its repository, of those that started after a sequence. */
export const readGitRuns = (threadId: string, after: number): Query<ReadonlyArray<RunRow>> =>
  query(
    (sql) => sql<RunRow>`
      SELECT * FROM runs WHERE thread_id = ${threadId} AND effects = 'git' AND started_sequence > ${after}`,
  )

export const readSave = (threadId: string, id: number): Query<Save | null> =>
  queryOne((sql) => sql<SaveRow>`SELECT * FROM saves WHERE thread_id = ${threadId} AND sequence = ${id}`).pipe(
    Effect.map(
      (row) =>
        row && {
          worktreePath: row.worktree_path,
          folder: fromNullableJson(row.folder),
          saved: row.saved,
          target: row.target,
          paths: fromJson(row.paths),
        },
    ),
  )

/** Newest first. */
export const listSaves = (threadId: string, before: number, limit: number): Query<ReadonlyArray<SavedFiles>> =>
  query(
    (sql) => sql<SaveRow>`
      SELECT * FROM saves WHERE thread_id = ${threadId} AND sequence < ${before} ORDER BY sequence DESC LIMIT ${limit}`,
  ).pipe(
    Effect.map((rows) =>
      rows.map(({ sequence, at, cause, paths }) => ({ id: sequence, at, cause, paths: fromJson(paths) })),
    ),
  )
