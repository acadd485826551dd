import type { ThreadState } from "@heddle/core/ports"
import {
  EMPTY_TREE,
  fromJson,
  isImportedRun,
  itemOf,
  type Query,
  query,
  type RunRow,
  readPath,
  requireRun,
} from "@heddle/core/ports"
import * as Effect from "effect/Effect"

/** All that the log can tell of a run whose folder nobody has looked at since. */
export const mayHaveWritten = (runId: string): Query<boolean> =>
  Effect.gen(function* () {
    const { first_position } = yield* requireRun(runId)
    const path = yield* readPath(runId, { start: first_position, end: Number.MAX_SAFE_INTEGER })
    const types = path.flatMap(({ run, rows }) => rows.map((row) => itemOf(run, row, () => undefined).type))
    return types.includes("tool_call") || types.includes("file_change")
  })

/**
 * Whether the log shows files in the thread's private folder, or cannot rule them out. A snapshot names even what
 * it leaves out. This is for a folder without a record, as in a store that came from SQLite.
 */
export const mayHaveHeldFiles = (thread: ThreadState): Query<boolean> =>
  Effect.gen(function* () {
    if (thread.isolation !== null) return true
    // A deleted thread's runs have lost both their snapshots and their folder, unless they are inherited.
    const suspects = yield* query(
      (sql) => sql<RunRow & { state: string }>`
        SELECT DISTINCT ON (t.id) r.*, t.state FROM threads t JOIN runs r ON r.thread_id = t.id
        WHERE t.root_thread_id = ${thread.rootThreadId} AND r.worktree_path IS NULL AND (
          r.snapshot_before <> ${EMPTY_TREE} OR r.snapshot_after <> ${EMPTY_TREE}
          OR (r.snapshot_after IS NULL AND r.provider_thread_id IS NOT NULL AND t.deleted = 0))
        ORDER BY t.id, r.ordinal DESC`,
    )
    const inFolder = suspects.filter(
      ({ state }) => fromJson<ThreadState>(state).privateFolderOf === thread.privateFolderOf,
    )
    return yield* Effect.exists(inFolder, (run) =>
      run.snapshot_after === null ? Effect.negate(isImportedRun(run)) : Effect.succeed(true),
    )
  })
