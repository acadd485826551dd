import * as Effect from "effect/Effect"
import type { ThreadState } from "../../domain/thread.ts"
import { fromJson } from "../../projection/tables.ts"
import { type Query, query } from "../../store/Database.ts"
import { folderOf } from "../../workspace/folders.ts"
import { privateFolder } from "../../workspace/worktrees/record.ts"

/** Deleting a thread takes from its rows the snapshots that no living thread needs. */
export const readNamedSnapshots: Query<ReadonlyArray<string>> = query(
  (sql, { textAt }) => sql<{ id: string | null }>`
    SELECT snapshot_before AS id FROM runs UNION SELECT snapshot_after FROM runs
    UNION SELECT snapshot_found FROM runs
    UNION SELECT snapshot FROM "overlaps"
    UNION SELECT source_snapshot FROM transfers UNION SELECT ${textAt("state", "isolation.snapshot")} FROM threads
    UNION SELECT saved FROM saves UNION SELECT target FROM saves
    UNION SELECT ${textAt("state", "restore.saved")} FROM threads
    UNION SELECT ${textAt("state", "restore.target")} FROM threads
    UNION SELECT ${textAt("state", "restore.rescued")} FROM threads`,
).pipe(Effect.map((rows) => rows.flatMap(({ id }) => id ?? [])))

/** Where living threads work, and the private folders that those which have moved can go back to. */
export const readUsedFolders = (data: string): Query<ReadonlyArray<string>> =>
  query((sql) => sql<{ state: string }>`SELECT state FROM threads WHERE deleted = 0`).pipe(
    Effect.map((rows) => rows.map(({ state }) => fromJson<ThreadState>(state))),
    Effect.map((threads) =>
      threads.flatMap((thread) => [folderOf(data, thread), privateFolder(data, thread.privateFolderOf)]),
    ),
    Effect.map((folders) => [...new Set(folders)]),
  )
