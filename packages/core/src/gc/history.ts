import * as Effect from "effect/Effect"
import type { ThreadState } from "../domain/thread.ts"
import { lastMergedSnapshot } from "../merge/ledger.ts"
import { filesOf } from "../projection/runs.ts"
import { fromJson, type RunRow, type SaveRow } from "../projection/tables.ts"
import { type Query, query } from "../store/Database.ts"
import { readLivingFamily } from "../store/threads.ts"
import type { FolderHistory } from "./authorship.ts"

/** A merge is left out, since it may bring what a person wrote in a fork that has gone since. */
const readRunsWithFiles = (threadId: string): Query<ReadonlyArray<RunRow>> =>
  query(
    (sql) => sql<RunRow>`
      SELECT * FROM runs WHERE thread_id = ${threadId} AND kind <> 'merge' AND files <> '[]' ORDER BY started_sequence`,
  )

const byStart = (a: RunRow, b: RunRow): number => Date.parse(a.started_at ?? "") - Date.parse(b.started_at ?? "")

/** What the log knows of who wrote a thread's files. `root` is its private folder. */
export const readFolderHistory = (thread: ThreadState, root: string): Query<FolderHistory> =>
  Effect.gen(function* () {
    const { id, isolation, forkedFrom } = thread
    const family = yield* readLivingFamily(thread.rootThreadId)
    const sharers = family.filter(({ privateFolderOf }) => privateFolderOf === thread.privateFolderOf)
    const parent = family.find((member) => member.id === forkedFrom?.threadId)
    const merged = parent && isolation?.threadId === id ? yield* lastMergedSnapshot(thread, parent) : null

    const saves = yield* query((sql) => sql<SaveRow>`SELECT * FROM saves WHERE thread_id = ${id} ORDER BY sequence`)
    const rows = (yield* Effect.forEach(sharers, (sharer) => readRunsWithFiles(sharer.id))).flat().sort(byStart)
    const runs = rows.flatMap((run) => {
      const { snapshot_before: from, snapshot_after: to, worktree_path: folder } = run
      const isPrivate = folder === null || folder === isolation?.worktreePath
      // Elsewhere a run only tells which of the saved files are no person's.
      if (from === null || to === null || !(isPrivate || saves.length > 0)) return []
      const paths = filesOf(run).map(({ path }) => path)
      return { from, to, paths, label: `before-run-${run.ordinal}`, isOwn: run.thread_id === id, isPrivate }
    })
    return {
      copies: [isolation?.snapshot, merged].flatMap((snapshot) => snapshot ?? []),
      runs,
      saves: saves.map(({ saved, target, paths, sequence, worktree_path }) => ({
        from: saved,
        to: target,
        paths: fromJson<ReadonlyArray<string>>(paths),
        label: `saved-${sequence}`,
        folder: worktree_path ?? root,
      })),
    }
  })
