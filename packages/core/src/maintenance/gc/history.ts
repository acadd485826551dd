import * as Effect from "effect/Effect"
import type { ThreadState } from "../../domain/thread.ts"
import { lastMergedSnapshot } from "../../merge/ledger.ts"
import { filesOf } from "../../projection/runs.ts"
import { fromJson, type RunRow, type SaveRow } from "../../projection/tables.ts"
import { type Query, query } from "../../store/Database.ts"
import { readLivingFamily } from "../../store/views/threads.ts"
import { isOnPath } from "../../store/views/tree.ts"
import { folderOf } from "../../workspace/folders.ts"
import { privateFolder } from "../../workspace/worktrees/record.ts"
import type { FolderHistory, Start } from "./authorship.ts"

/** A merge is left out, since it may bring what a person wrote in a fork that has gone since. */
const readRunsWithFiles = (threadId: string): Query<ReadonlyArray<RunRow>> =>
  query(
    (sql) => sql<RunRow>`
      SELECT * FROM runs WHERE thread_id = ${threadId} AND kind <> 'merge' AND files <> '[]' ORDER BY started_sequence`,
  )

const byStart = (a: RunRow, b: RunRow): number => Date.parse(a.started_at ?? "") - Date.parse(b.started_at ?? "")

/** Newest first. Those that forks inherit from a deleted thread are among them. */
const readFamilyRunsWithFiles = (rootThreadId: string): Query<ReadonlyArray<RunRow>> =>
  query(
    (sql) => sql<RunRow>`
      SELECT runs.* FROM runs JOIN threads ON threads.id = runs.thread_id
      WHERE threads.root_thread_id = ${rootThreadId} AND runs.files <> '[]' ORDER BY runs.started_at DESC`,
  )

const readStart = (data: string, thread: ThreadState, family: ReadonlyArray<ThreadState>): Query<Start | null> =>
  Effect.gen(function* () {
    const { isolation } = thread
    if (isolation?.snapshot === undefined) return null
    const owner = family.find(({ id }) => id === isolation.threadId)
    const parent = family.find(({ id }) => id === owner?.forkedFrom?.threadId)
    const runs = yield* readFamilyRunsWithFiles(thread.rootThreadId)
    return {
      snapshot: isolation.snapshot,
      merged: parent && owner?.id === thread.id ? yield* lastMergedSnapshot(thread, parent) : null,
      sources: [parent && folderOf(data, parent), isolation.origin?.path].flatMap((folder) => folder ?? []),
      otherRuns: runs.flatMap(({ snapshot_before: from, snapshot_after: to, worktree_path: folder }) =>
        from === null || to === null || folder === isolation.worktreePath ? [] : { from, to },
      ),
    }
  })

/** What a rollback took out again of a merge may be a person's, and have no other copy once a fork has been deleted. */
const readUndoneMerges = (root: string, { id, rootThreadId, head }: ThreadState): Query<FolderHistory["saves"]> =>
  Effect.gen(function* () {
    const merges = yield* query(
      (sql) => sql<RunRow>`
        SELECT * FROM runs WHERE thread_id = ${id} AND kind = 'merge'
          AND EXISTS (SELECT 1 FROM threads WHERE root_thread_id = ${rootThreadId} AND deleted = 1)`,
    )
    const undone = yield* Effect.filter(
      merges,
      (run) => isOnPath({ runId: run.id, depth: run.depth }, head?.runId ?? null),
      { negate: true },
    )
    return undone.flatMap((run) => {
      const { snapshot_after: from, snapshot_before: to, ordinal, worktree_path } = run
      if (from === null || to === null) return []
      return {
        from,
        to,
        paths: filesOf(run).map(({ path }) => path),
        label: `merge-${ordinal}`,
        folder: worktree_path ?? root,
      }
    })
  })

/** What the log knows of who wrote a thread's files. */
export const readFolderHistory = (data: string, thread: ThreadState): Query<FolderHistory> =>
  Effect.gen(function* () {
    const { id, isolation } = thread
    const root = privateFolder(data, thread.privateFolderOf)
    const family = yield* readLivingFamily(thread.rootThreadId)
    const sharers = family.filter(({ privateFolderOf }) => privateFolderOf === thread.privateFolderOf)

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
      start: yield* readStart(data, thread, family),
      runs,
      saves: [
        ...(yield* readUndoneMerges(root, thread)),
        ...saves.map(({ saved, target, paths, sequence, worktree_path }) => ({
          from: saved,
          to: target,
          paths: fromJson<ReadonlyArray<string>>(paths),
          label: `saved-${sequence}`,
          folder: worktree_path ?? root,
        })),
      ],
    }
  })
