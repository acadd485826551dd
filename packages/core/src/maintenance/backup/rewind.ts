import { join } from "node:path"
import type { KnownEvent } from "@heddle/contracts"
import * as Effect from "effect/Effect"
import type { ThreadState } from "../../domain/thread.ts"
import { type Query, query } from "../../store/Database.ts"
import { readEvents } from "../../store/log/events.ts"
import { readThread } from "../../store/views/threads.ts"
import { folderOf } from "../../workspace/folders.ts"
import { gitSnapshots } from "../../workspace/git/layer.ts"
import { Snapshots } from "../../workspace/Snapshots.ts"
import { privatePathIn } from "./privatePath.ts"

/** A folder as it was found by a run or a restore that then wrote there. */
interface Found {
  readonly at: string
  readonly folder: string
  readonly snapshot: string
}

export const readSequences: Query<ReadonlyMap<string, number>> = query(
  (sql) => sql<{ id: string; sequence: number }>`SELECT id, state ->> '$.sequence' AS sequence FROM threads`,
).pipe(Effect.map((rows) => new Map(rows.map(({ id, sequence }) => [id, sequence]))))

const foundBy = (data: string, thread: ThreadState, event: KnownEvent): ReadonlyArray<Found> => {
  const { at } = event
  if (event.type === "restore.started") return [{ at, folder: folderOf(data, thread), snapshot: event.data.saved }]
  if (event.type !== "run.baselined" || event.data.snapshot === null) return []
  const settings = { ...thread.settings, worktreePath: event.data.worktreePath }
  return [{ at, folder: folderOf(data, { ...thread, settings }), snapshot: event.data.snapshot }]
}

/** Each writer records what it found before it writes, so the live log tells what a folder held at the sequences. */
export const readLaterWriters = (data: string, copied: ReadonlyMap<string, number>): Query<ReadonlyArray<Found>> =>
  Effect.gen(function* () {
    const found: Array<Found> = []
    for (const [threadId, sequence] of yield* readSequences) {
      const after = copied.get(threadId) ?? 0
      const thread = sequence > after ? yield* readThread(threadId) : null
      if (thread === null) continue
      for (const event of yield* readEvents(threadId, after, sequence - after)) {
        found.push(...foundBy(data, thread, event))
      }
    }
    return found.sort((a, b) => a.at.localeCompare(b.at))
  })

/** Takes out of the backup's folders what was begun after its log ends. Gives a warning for each that it cannot. */
export const rewindFolders = (backup: string, writers: ReadonlyArray<Found>): Effect.Effect<ReadonlyArray<string>> =>
  Effect.gen(function* () {
    const snapshots = yield* Snapshots
    const warnings: Array<string> = []
    const seen = new Set<string>()
    for (const { folder, snapshot: to } of writers) {
      const path = privatePathIn(backup, folder)
      if (path === undefined || seen.has(path)) continue
      seen.add(path)
      const copy = join(backup, path)
      yield* snapshots.capture(copy).pipe(
        Effect.flatMap(({ snapshot: from }) => (from === to ? Effect.void : snapshots.apply(copy, { from, to }))),
        Effect.catchAll(({ message }) =>
          Effect.sync(() => warnings.push(`The copy of ${folder} may hold changes newer than the log. ${message}`)),
        ),
      )
    }
    return warnings
  }).pipe(Effect.provide(gitSnapshots({ directory: join(backup, "snapshots"), exclude: [] })))
