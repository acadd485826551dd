import {
  type HeddleError,
  InvalidRequest,
  type Isolation,
  MergeConflict,
  type StorageFailed,
  ThreadBusy,
  WorkspaceFailed,
} from "@heddle/contracts"
import * as Effect from "effect/Effect"
import type { ThreadState } from "../domain/thread.ts"
import { Settings } from "../Settings.ts"
import { Database, type Query } from "../store/Database.ts"
import { requireRun } from "../store/views/tree.ts"
import { conflictsWithNeighbours, pathsOf } from "../workspace/conflicts.ts"
import { prepareFolder } from "../workspace/folders.ts"
import { listNames } from "../workspace/names.ts"
import { type Neighbour, Occupancy } from "../workspace/Occupancy.ts"
import { type Capture, type RestorePlan, SnapshotError, Snapshots, type Unmerged } from "../workspace/Snapshots.ts"
import { type Trace, traceOf, whyDifferentFor } from "../workspace/sameFolder.ts"
import { isolatedRootOf, withoutSetup } from "../workspace/setup.ts"
import { lastMergedSnapshot } from "./ledger.ts"

/** The fork's folder now, less what its setup did, and as the target last had it. */
export interface ForkFiles extends Capture {
  readonly base: string
  /** The user's folder that the files are meant for. */
  readonly destination: Trace | undefined
}

export const notMerged = ({ message }: SnapshotError): WorkspaceFailed =>
  new WorkspaceFailed({ message: `The files could not be merged, so nothing was changed. ${message}` })

/** The folder that the fork was copied from. If the target has been given another path, the one it last worked in there. */
const destinationOf = ({ origin }: Isolation, start: string, target: ThreadState): Query<Trace | undefined> =>
  Effect.gen(function* () {
    if (origin?.path === target.settings.worktreePath) return { ...origin, snapshots: [start] }
    const last = target.filesAt === null ? undefined : traceOf(yield* requireRun(target.filesAt))
    return last?.path === target.settings.worktreePath ? last : undefined
  })

export const captureFork = (
  source: ThreadState,
  target: ThreadState,
): Effect.Effect<ForkFiles, HeddleError, Database | Occupancy | Settings | Snapshots> =>
  Effect.gen(function* () {
    const { isolation } = source
    const root = isolatedRootOf((yield* Settings).shared, source)
    const start = isolation?.snapshot
    if (isolation?.threadId !== source.id || root === null || start === undefined) {
      const message = `files: fork "${source.id}" works neither in the folder of "${target.id}" nor in a copy that was made for it. Merge it without files.`
      return yield* new InvalidRequest({ field: "files", message })
    }
    const snapshots = yield* Snapshots
    const folder = yield* prepareFolder(source)
    const capture = yield* (yield* Occupancy).visit(source.id, folder, ({ neighbours: [neighbour] }) =>
      Effect.gen(function* () {
        if (neighbour === undefined && source.restore === null) {
          return yield* Effect.mapError(snapshots.capture(folder), notMerged)
        }
        const threadId = neighbour?.threadId ?? source.id
        const message = `Thread "${threadId}" has not finished changing the folder of fork "${source.id}". Merge once it has.`
        return yield* new ThreadBusy({ threadId, field: "sourceThreadId", message })
      }),
    )
    const snapshot = yield* Effect.mapError(withoutSetup(root, capture.snapshot), notMerged)
    const base = (yield* (yield* Database).read(lastMergedSnapshot(source, target))) ?? start
    const destination = yield* (yield* Database).read(destinationOf(isolation, start, target))
    return { ...capture, snapshot, base, destination }
  })

const EXPLANATIONS: { readonly [Reason in Unmerged["reason"]]: string } = {
  same_lines: "Both threads changed the same lines of",
  binary: "Both threads changed the binary file",
  symlink: "Both threads changed the symbolic link",
  both_added: "Both threads added a different",
  deleted_and_modified: "One thread deleted and the other changed",
  file_and_folder: "A file and a folder need the same name at",
  not_captured: "The target ignores, or cannot capture,",
  in_use: "Something else in the target's folder is working on",
}

const conflictOver = (target: ThreadState, conflicts: ReadonlyArray<Unmerged>): MergeConflict => {
  const sentences = Object.entries(EXPLANATIONS).flatMap(([reason, explanation]) => {
    const paths = conflicts.flatMap((conflict) => (conflict.reason === reason ? conflict.path : []))
    return paths.length === 0 ? [] : `${explanation} ${listNames(paths)}.`
  })
  return new MergeConflict({
    threadId: target.id,
    field: "files",
    message: `${sentences.join(" ")} Nothing was merged. Make the two folders agree there and merge again, or merge without files.`,
    paths: conflicts.map(({ path }) => path),
    conflicts,
  })
}

/** Works out the restore that takes the target's folder to the merge of the two. The caller holds its lock. */
export const planMerge = (
  target: ThreadState,
  { folder, neighbours }: { readonly folder: string; readonly neighbours: ReadonlyArray<Neighbour> },
  fork: ForkFiles,
): Effect.Effect<RestorePlan, MergeConflict | WorkspaceFailed | StorageFailed, Database | Snapshots> =>
  Effect.gen(function* () {
    const different = fork.destination === undefined ? null : yield* whyDifferentFor(target, folder, fork.destination)
    if (different !== null) {
      const message = `They are meant for another folder. ${different} Give thread "${target.id}" the right one with thread.update, or merge without files.`
      return yield* new SnapshotError({ message })
    }
    const snapshots = yield* Snapshots
    const { snapshot: ours } = yield* snapshots.capture(folder)
    const merged = yield* snapshots.merge({ base: fork.base, ours, theirs: fork.snapshot })
    if (merged.conflicts.length > 0) return yield* conflictOver(target, merged.conflicts)

    const plan = yield* snapshots.plan(folder, [{ from: ours, to: merged.snapshot, redo: true }])
    const inUse = pathsOf([{ paths: plan.conflicts }, ...conflictsWithNeighbours(plan, neighbours)])
    if (inUse.length === 0) return plan
    return yield* conflictOver(
      target,
      inUse.map((path) => ({ path, reason: "in_use" })),
    )
  }).pipe(Effect.catchTag("SnapshotError", notMerged))
