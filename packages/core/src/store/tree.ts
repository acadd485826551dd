import type { SqlClient } from "@effect/sql/SqlClient"
import type { Fragment } from "@effect/sql/Statement"
import type { Head } from "@heddle/contracts"
import * as Effect from "effect/Effect"
import type { FilledItemRow, RunItems, RunPlace, Span } from "../projection/items.ts"
import type { RunRow } from "../projection/tables.ts"
import { type Query, query, queryOne } from "./Database.ts"

/**
 * Skew-binary jump pointers (Myers, 1983). A run skips to its parent, unless the parent's jump and
 * the one after it are equally long, and then it skips both. Any ancestor is O(log n) steps away.
 */
const expectedSkip = (sql: SqlClient): Fragment => sql`(
  SELECT CASE WHEN parent.depth - first.depth = first.depth - second.depth THEN second.id ELSE parent.id END
  FROM runs parent
  LEFT JOIN runs first ON first.id = parent.skip_id
  LEFT JOIN runs second ON second.id = first.skip_id
  WHERE parent.id = runs.parent_id)`

export const linkSkip = (runId: string): Query<unknown> =>
  query((sql) => sql`UPDATE runs SET skip_id = ${expectedSkip(sql)} WHERE id = ${runId}`)

export const runsWithWrongSkip = (threadId: string): Query<ReadonlyArray<{ readonly id: string }>> =>
  query(
    (sql) => sql<{ id: string }>`
      SELECT id FROM runs WHERE thread_id = ${threadId} AND skip_id IS DISTINCT FROM ${expectedSkip(sql)}`,
  )

export const readRun = (runId: string): Query<RunRow | null> =>
  queryOne((sql) => sql<RunRow>`SELECT * FROM runs WHERE id = ${runId}`)

/** For an id that the store gave out itself. */
export const requireRun = (runId: string): Query<RunRow> =>
  Effect.flatMap(readRun(runId), (run) =>
    run === null
      ? Effect.dieMessage(`Run ${runId} is missing from the store. Run heddle rebuild.`)
      : Effect.succeed(run),
  )

/** The newest run at or above `runId` whose column is at most `limit`. Neither column falls along a path. */
const climb = (runId: string, column: "depth" | "first_position", limit: number): Query<string | null> =>
  queryOne(
    (sql) => sql<{ id: string }>`
      WITH RECURSIVE walk (id, parent_id, skip_id, measure) AS (
        SELECT id, parent_id, skip_id, ${sql(column)} FROM runs WHERE id = ${runId}
        UNION ALL
        SELECT next.id, next.parent_id, next.skip_id, next.${sql(column)}
        FROM walk
        JOIN runs skip ON skip.id = walk.skip_id
        JOIN runs next ON next.id = CASE WHEN skip.${sql(column)} > ${limit} THEN skip.id ELSE walk.parent_id END
        WHERE walk.measure > ${limit})
      SELECT id FROM walk WHERE measure <= ${limit}`,
  ).pipe(Effect.map((row) => row?.id ?? null))

export const ancestorAtDepth = (runId: string, depth: number): Query<string | null> => climb(runId, "depth", depth)

/** Whether the run is `tip` or one of its ancestors. */
export const isOnPath = (run: Pick<Head, "runId" | "depth">, tipRunId: string | null): Query<boolean> =>
  tipRunId === null
    ? Effect.succeed(false)
    : Effect.map(ancestorAtDepth(tipRunId, run.depth), (ancestor) => ancestor === run.runId)

/** The newest run at or above `runId` that has a native cursor in the instance. */
export const nearestCursor = (runId: string, instanceId: string): Query<RunRow | null> =>
  queryOne((sql) => {
    const hasCursor = sql`CASE WHEN runs.native_position IS NOT NULL AND EXISTS (
      SELECT 1 FROM provider_threads p WHERE p.id = runs.provider_thread_id AND p.instance_id = ${instanceId}
    ) THEN 1 ELSE 0 END`
    return sql<RunRow>`
      WITH RECURSIVE walk (id, parent_id, found) AS (
        SELECT id, parent_id, ${hasCursor} FROM runs WHERE id = ${runId}
        UNION ALL
        SELECT runs.id, runs.parent_id, ${hasCursor} FROM walk JOIN runs ON runs.id = walk.parent_id WHERE walk.found = 0)
      SELECT runs.* FROM walk JOIN runs ON runs.id = walk.id WHERE walk.found = 1`
  })

/** The joins that give item `i` its content. */
export const itemContent = (sql: SqlClient): Fragment => sql`
  LEFT JOIN contents added ON added.thread_id = i.thread_id AND added.sequence = i.added_sequence
  LEFT JOIN contents finished ON finished.thread_id = i.thread_id AND finished.sequence = i.finished_sequence`

type PathRow = RunPlace & (FilledItemRow | { readonly position: null })

/** The path from the root to `tipRunId`: those of its runs and items that lie in the span, oldest first. */
export const readPath = (tipRunId: string | null, span: Span): Query<ReadonlyArray<RunItems>> =>
  Effect.gen(function* () {
    const lastRunId = tipRunId === null ? null : yield* climb(tipRunId, "first_position", span.end - 1)
    if (lastRunId === null) return []
    const rows = yield* query(
      (sql) => sql<PathRow>`
        WITH RECURSIVE path (id, parent_id, thread_id, ordinal, depth, first_position, fork_of) AS (
          SELECT id, parent_id, thread_id, ordinal, depth, first_position, fork_of FROM runs WHERE id = ${lastRunId}
          UNION ALL
          SELECT r.id, r.parent_id, r.thread_id, r.ordinal, r.depth, r.first_position, r.fork_of
          FROM path JOIN runs r ON r.id = path.parent_id WHERE path.first_position > ${span.start})
        SELECT path.id, path.thread_id, path.ordinal, path.first_position, path.fork_of,
          i.run_ordinal, i.position, i.status, i.added_sequence, i.finished_sequence,
          added.body AS added, finished.body AS finished
        FROM path
        LEFT JOIN items i ON i.thread_id = path.thread_id AND i.run_ordinal = path.ordinal
          AND i.position >= ${span.start} AND i.position < ${span.end}
        ${itemContent(sql)}
        ORDER BY path.depth, i.position`,
    )
    const path = new Map<string, { run: RunPlace; rows: Array<FilledItemRow> }>()
    for (const row of rows) {
      const entry = path.get(row.id) ?? { run: row, rows: [] }
      path.set(row.id, entry)
      if (row.position !== null) entry.rows.push(row)
    }
    return [...path.values()]
  })
