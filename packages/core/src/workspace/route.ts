import { type FileChange, FilesNotRestorable, type KnownFolder } from "@heddle/contracts"
import * as Effect from "effect/Effect"
import type { Point } from "../domain/point.ts"
import { type ThreadState, worksInCopy, worksInOwnFolder } from "../domain/thread.ts"
import { filesOf } from "../projection/runs.ts"
import type { RunRow } from "../projection/tables.ts"
import type { Query } from "../store/Database.ts"
import { readOverlaps } from "../store/views/files.ts"
import { isImportedRun } from "../store/views/imports.ts"
import { isOlderThread } from "../store/views/threads.ts"
import { requireRun } from "../store/views/tree.ts"
import { type Overlaps, overlapsOf } from "./overlaps.ts"
import type { RunStep, SnapshotError, Snapshots } from "./Snapshots.ts"
import { candidateAt, firstMismatch, knownFolderOf, type Trace } from "./sameFolder.ts"

/** How the files get from where they are to a checkpoint: back over some runs, then forward over others. */
export interface Route extends Overlaps {
  readonly steps: ReadonlyArray<RunStep>
  /** Paths that an undone run of another thread changed. That thread may still need them. */
  readonly inheritedPaths: ReadonlyArray<string>
  /** The users' folders that the runs worked in, which `confirmFolder` compares with the thread's. */
  readonly traces: ReadonlyArray<Trace & { readonly runId: string }>
}

interface Climb {
  next: string | null
  /** The runs passed so far, newest first. */
  readonly runs: Array<RunRow>
  /** How many runs were passed before each place that was reached. */
  readonly reached: Map<string | null, number>
}

const climbFrom = (runId: string | null): Climb => ({ next: runId, runs: [], reached: new Map([[runId, 0]]) })

/** Climbs from both ends in turn until they meet, so the cost follows their distance and not the history. */
export const runsBetween = (
  from: string | null,
  to: string | null,
): Query<{ undo: Array<RunRow>; redo: Array<RunRow> }> =>
  Effect.gen(function* () {
    const back = climbFrom(from)
    const forward = climbFrom(to)
    for (let [own, other] = [back, forward]; ; [own, other] = [other, own]) {
      if (own.next !== null && !other.reached.has(own.next)) {
        const run = yield* requireRun(own.next)
        own.runs.push(run)
        own.next = run.files_parent_id
        own.reached.set(own.next, own.runs.length)
      }
      if (other.reached.has(own.next)) {
        const undo = back.runs.slice(0, back.reached.get(own.next))
        return { undo, redo: forward.runs.slice(0, forward.reached.get(own.next)).reverse() }
      }
    }
  })

/** Whether the run worked elsewhere, and its changes came into the thread's folder when that was made as a copy. */
const wasCopied = (thread: ThreadState, run: RunRow): Query<boolean> => {
  const { isolation } = thread
  if (isolation === null || !worksInCopy(thread)) return Effect.succeed(false)
  const mayHaveMoved = run.folder !== null && isolation.origin !== undefined
  return mayHaveMoved || isolation.copyOf.includes(run.worktree_path)
    ? isOlderThread(run.thread_id, isolation.threadId)
    : Effect.succeed(false)
}

const notRestorable = (threadId: string, runId: string, problem: string, reason = ""): FilesNotRestorable =>
  new FilesNotRestorable({
    threadId,
    field: "restoreFiles",
    message: `Run "${runId}" ${problem}, so its files cannot be restored. ${reason && `${reason} `}Set restoreFiles to false to roll back the conversation alone.`,
  })

const ELSEWHERE = "worked in another folder"

interface RunChange extends Overlaps {
  readonly runId: string
  readonly folder: KnownFolder | undefined
  readonly step: RunStep
  readonly inherited: ReadonlyArray<FileChange>
}

/** Null if the folder holds nothing of the run. */
export const changeOf = (thread: ThreadState, run: RunRow): Query<RunChange | null, FilesNotRestorable> =>
  Effect.gen(function* () {
    const refuse = (problem: string): FilesNotRestorable => notRestorable(thread.id, run.id, problem)
    if (run.snapshot_before === null || run.snapshot_after === null) {
      if (!(yield* isImportedRun(run))) return yield* refuse("has no snapshot")
      // A private folder is made after the import, so none of the session's edits are in it.
      if (thread.settings.worktreePath === null) return null
      return yield* refuse("edited files before it was imported and has no snapshot")
    }
    const copied = yield* wasCopied(thread, run)
    const folder = knownFolderOf(run)
    // A path decides only where no identity can: for Heddle's own folders, and for runs of format 1.
    const isJudgedLater = folder !== undefined && !worksInOwnFolder(thread)
    if (!copied && !isJudgedLater && run.worktree_path !== thread.settings.worktreePath) return yield* refuse(ELSEWHERE)

    const step = { from: run.snapshot_before, to: run.snapshot_after, runId: run.id, copied }
    // A copy belongs to the fork that it was made for. Whoever ran beside the original still has the original.
    const ownerId = copied ? thread.isolation?.threadId : run.thread_id
    const overlaps = overlapsOf(step, copied ? [] : yield* readOverlaps(run.id))
    return { runId: run.id, folder, step, inherited: ownerId === thread.id ? [] : filesOf(run), ...overlaps }
  })

const changesOf = (thread: ThreadState, runs: ReadonlyArray<RunRow>): Query<Array<RunChange>, FilesNotRestorable> =>
  Effect.forEach(runs, (run) => changeOf(thread, run)).pipe(
    Effect.map((changes) => changes.filter((change) => change !== null)),
  )

export const NO_ROUTE: Route = { steps: [], traces: [], windows: [], restores: [], inheritedPaths: [] }

export const routeTo = (thread: ThreadState, target: Point): Query<Route, FilesNotRestorable> =>
  Effect.gen(function* () {
    const { undo, redo } = yield* runsBetween(thread.filesAt, target?.head.filesAt ?? null)
    const undone = yield* changesOf(thread, undo)
    const redone = yield* changesOf(thread, redo)
    const inherited = undone.flatMap((change) => change.inherited)
    const steps = [
      ...undone.map(({ step }) => ({ ...step, from: step.to, to: step.from })),
      ...redone.map(({ step }) => ({ ...step, redo: true })),
    ]
    return {
      steps,
      traces: [...undone, ...redone].flatMap(({ runId, folder }, at) =>
        folder && steps[at] ? { runId, ...folder, snapshots: [steps[at].from], next: steps[at - 1]?.to } : [],
      ),
      windows: [...undone, ...redone].flatMap(({ windows }) => windows),
      restores: [...undone, ...redone].flatMap(({ restores }) => restores),
      inheritedPaths: [...new Set(inherited.map(({ path }) => path))].sort(),
    }
  })

/** Refuses a folder other than the one that the route's runs worked in, or a copy of it. The caller holds its lock. */
export const confirmFolder = (
  thread: ThreadState,
  folder: string,
  { traces }: Route,
): Effect.Effect<void, FilesNotRestorable | SnapshotError, Snapshots> =>
  Effect.gen(function* () {
    const present = traces.length === 0 ? undefined : yield* candidateAt(folder)
    // An isolated fork's folder stands for the one that it was copied from.
    const standsFor = worksInCopy(thread) ? thread.isolation?.origin : present?.folder
    if (present === undefined || standsFor === undefined) return
    const mismatch = yield* firstMismatch({ ...present, folder: standsFor }, traces)
    if (mismatch !== null) return yield* notRestorable(thread.id, mismatch.trace.runId, ELSEWHERE, mismatch.reason)
  })
