import * as Effect from "effect/Effect"
import { type ThreadState, worksInOwnFolder } from "../../domain/thread.ts"
import { fromJson } from "../../projection/tables.ts"
import { type Query, query } from "../Database.ts"

/** The living threads that work in a folder which a user gave them. */
export const readThreadsInUserFolders: Query<ReadonlyArray<ThreadState>> = query(
  (sql) => sql<{ state: string }>`SELECT state FROM threads WHERE deleted = 0`,
).pipe(
  Effect.map((rows) => rows.map(({ state }) => fromJson<ThreadState>(state))),
  Effect.map((threads) => threads.filter((thread) => !worksInOwnFolder(thread))),
)

export const readUserFolders: Query<ReadonlyArray<string>> = Effect.map(readThreadsInUserFolders, (threads) =>
  threads.flatMap(({ settings }) => settings.worktreePath ?? []),
)
