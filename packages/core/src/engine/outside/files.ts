/** Snapshots for turns that Heddle did not watch, worked out from the folder as it is now. */
import type { FolderIdentity, ItemBody, StorageFailed } from "@heddle/contracts"
import * as Effect from "effect/Effect"
import type { TurnFiles } from "../../domain/imports.ts"
import type { NativeTurn } from "../../domain/outside.ts"
import type { ThreadState } from "../../domain/thread.ts"
import type { Settings } from "../../Settings.ts"
import { Database, type Query } from "../../store/Database.ts"
import type { Period } from "../../workspace/authors/evidence.ts"
import { filesNotCaptured } from "../../workspace/Checkpoints.ts"
import { prepareFolder } from "../../workspace/folders.ts"
import { identityOf } from "../../workspace/identity.ts"
import { momentAt } from "../../workspace/moment.ts"
import { Occupancy } from "../../workspace/Occupancy.ts"
import { Snapshots } from "../../workspace/Snapshots.ts"
import { knownFolderOf } from "../../workspace/sameFolder.ts"
import { pointAt } from "../commands/points.ts"

/** The newest snapshot that the thread has of this folder, or null. */
const lastSnapshot = (thread: ThreadState, folder: FolderIdentity | undefined): Query<string | null> =>
  Effect.gen(function* () {
    const holdsHead = thread.filesAt === (thread.head?.filesAt ?? null)
    const moment = yield* momentAt(thread, yield* pointAt(holdsHead ? (thread.head?.runId ?? null) : thread.filesAt))
    const isHere =
      moment?.run.worktree_path === thread.settings.worktreePath &&
      knownFolderOf(moment.run)?.identity.inode === folder?.inode
    return isHere ? moment.snapshot : null
  })

/**
 * From the agent's last words before a call to its first words after it, since a record may date either end of a call.
 * A person may have written in that time too, so a rollback saves a copy of what it takes away.
 */
const periodsOf = ({ parts, from, to }: NativeTurn): ReadonlyArray<Period> => {
  const periods: Array<Period> = []
  let [since, hasCalled] = [from, false]
  for (const part of parts) {
    if (part.type !== "item" || part.parentKey !== undefined) continue
    hasCalled ||= part.body.type === "tool_call" || part.body.type === "file_change"
    if (part.body.type !== "assistant_message") continue
    const time = Date.parse(part.at ?? "") || since
    if (hasCalled) periods.push({ kind: "command", from: since, to: time })
    ;[since, hasCalled] = [time, false]
  }
  return hasCalled ? [...periods, { kind: "command", from: since, to }] : periods
}

const editsOf = ({ parts }: NativeTurn) =>
  parts.flatMap((part) =>
    part.type === "item" && part.body.type === "file_change" && (part.status ?? "completed") === "completed"
      ? part.body.changes
      : [],
  )

/** Goes back from the last turn to the first. Each one's first snapshot is the last of the turn before it. */
export const filesOf = (
  thread: ThreadState,
  turns: ReadonlyArray<NativeTurn>,
): Effect.Effect<ReadonlyArray<TurnFiles> | ItemBody, StorageFailed, Database | Occupancy | Settings | Snapshots> =>
  Effect.gen(function* () {
    const { capture, attribute } = yield* Snapshots
    const path = yield* prepareFolder(thread)
    const { folder } = yield* identityOf(thread)
    const known = yield* (yield* Database).read(lastSnapshot(thread, folder))
    const now = yield* (yield* Occupancy).visit(thread.id, path, () => capture(path))
    const found: Array<TurnFiles> = []
    for (const turn of turns.toReversed()) {
      const after = found[0]?.before ?? now.snapshot
      const samples = { first: { snapshot: known ?? after }, between: [], last: { ...now, snapshot: after } }
      const evidence = { ...samples, startedAt: 0, periods: periodsOf(turn), moves: [], edits: editsOf(turn) }
      found.unshift({ ...(yield* attribute(path, evidence)), folder, after })
    }
    return found
  }).pipe(Effect.catchTags({ FolderNotFound: notCaptured, SnapshotError: notCaptured }))

const notCaptured = ({ message }: { readonly message: string }) => Effect.succeed(filesNotCaptured(message))
