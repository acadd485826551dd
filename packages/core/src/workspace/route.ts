/** The runs that a rollback undoes and redoes on its way to a checkpoint, for the files and for the repository. */
import { type FileChange, FilesNotRestorable, type KnownFolder } from "@heddle/contracts"
import * as Effect from "effect/Effect"
import { type Point, type ThreadState, worksInCopy, worksInOwnFolder } from "../domain/thread.ts"
import { filesOf } from "../projection/runs.ts"
import { fromNullableJson, type RunRow } from "../projection/tables.ts"
import type { Query } from "../store/Database.ts"
import { type NamedOverlap, readGitRuns, readOverlaps } from "../store/views/files.ts"
import { isImportedRun } from "../store/views/sessions.ts"
import { isOlderThread } from "../store/views/threads.ts"
import { requireRun } from "../store/views/tree.ts"
import { candidateAt, firstMismatch, knownFolderOf, type Trace } from "./identity.ts"
import { isIncluded } from "./leftAlone.ts"
import { momentAt } from "./moment.ts"
import type { Neighbour } from "./Occupancy.ts"
import { type RollbackOptions, type RunStep, type SnapshotError, Snapshots, type Step } from "./Snapshots.ts"

/**
 * The stretch of a run during which another thread was running in `part` of its folder. Nobody can tell
 * which of the two made the changes within it. Those before and after it are the run's own.
 *
 *     x  ├───────────────┤
 *     y        ├─────────────────┤
 *              ╰─ from, to ─╯
 */
interface Window extends Step {
  readonly threadId: string
  readonly part: string
}

/** Paths that another thread may have changed. */
export interface Claim {
  readonly threadId: string
  readonly paths: ReadonlyArray<string>
}

export interface Overlaps {
  readonly windows: ReadonlyArray<Window>
  readonly restores: ReadonlyArray<Claim>
}

/** Where a crash or a failed snapshot has left an end of a window unknown, it reaches to that end of the run. */
const overlapsOf = (run: Step, rows: ReadonlyArray<NamedOverlap>): Overlaps => {
  const ofKind = (kind: NamedOverlap["kind"]) => rows.filter((row) => row.kind === kind)
  const ends = new Map(ofKind("ended").map((row) => [row.other_run_id, row.snapshot]))
  return {
    windows: ofKind("began").map((row) => ({
      threadId: row.other_thread_id,
      part: row.part,
      from: row.snapshot ?? run.from,
      to: ends.get(row.other_run_id) ?? run.to,
    })),
    restores: ofKind("restored").map((row) => ({
      threadId: row.other_thread_id,
      paths: fromNullableJson(row.paths) ?? [],
    })),
  }
}

export const changedWithin = ({ threadId, part, from, to }: Window): Effect.Effect<Claim, SnapshotError, Snapshots> =>
  Effect.flatMap(Snapshots, (snapshots) => snapshots.changes({ from, to })).pipe(
    Effect.map((files) => ({ threadId, paths: files.flatMap(({ path }) => (path.startsWith(part) ? path : [])) })),
  )

/** Those of the paths that lie in the neighbour's folder. */
export const sharedWith = ({ ownPart }: Neighbour, paths: ReadonlyArray<string>): ReadonlyArray<string> =>
  paths.filter((path) => path.startsWith(ownPart))

/** The neighbours under whom the paths would be written, with the paths as each of them names them. */
export const writtenUnder = (neighbours: ReadonlyArray<Neighbour>, paths: ReadonlyArray<string>) =>
  neighbours.flatMap((neighbour) => {
    const { runId, ownPart, otherPart } = neighbour
    const theirs = sharedWith(neighbour, paths).map((path) => otherPart + path.slice(ownPart.length))
    return theirs.length === 0 ? [] : { runId, paths: theirs }
  })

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
const changeOf = (thread: ThreadState, run: RunRow): Query<RunChange | null, FilesNotRestorable> =>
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

export interface GitRoute extends NonNullable<RollbackOptions["reset"]> {
  /** When other threads ran beside each run. */
  readonly windows: ReadonlyMap<string, Overlaps["windows"]>
  /** Nobody asked for it, but the rollback undoes one that reset the repository. */
  readonly implied: boolean
}

/**
 * The runs that a reset of the repository may have to pass. They are not just those that the files pass, since a
 * rollback can move either without the other. Null if nothing is to be reset.
 */
export const gitRouteTo = (
  thread: ThreadState,
  target: Point,
  { steps }: Route,
  takenBack: ReadonlyArray<string>,
  resetGit: boolean | undefined,
): Query<GitRoute | null> =>
  Effect.gen(function* () {
    const implied =
      resetGit === undefined && steps.every(({ redo }) => redo) && steps.some(({ runId }) => takenBack.includes(runId))
    const moment = resetGit || implied ? yield* momentAt(thread, target) : null
    if (moment === null) return null

    const includes = new Map<string, boolean>()
    if (!implied) {
      const head = target?.head.threadId === thread.id ? yield* requireRun(target.head.runId) : null
      for (const { id } of yield* readGitRuns(thread.id, head?.started_sequence ?? 0)) includes.set(id, false)
    }
    for (const runId of takenBack) if (yield* isIncluded(runId, target)) includes.set(runId, true)
    for (const { runId, redo = false } of steps) includes.set(runId, redo)

    // Inherited runs come before the thread's own.
    const order = (run: RunRow): number => (run.thread_id === thread.id ? (run.started_sequence ?? 0) : -1 / run.depth)
    const rows = (yield* Effect.forEach(includes.keys(), requireRun)).filter(({ effects }) => effects === "git")
    const changes = yield* Effect.forEach(
      rows.sort((a, b) => order(a) - order(b)),
      // One that worked in another folder changed another repository.
      (run) => Effect.catchTag(changeOf(thread, run), "FilesNotRestorable", () => Effect.succeed(null)),
    )
    const here = changes.filter((change) => change !== null)
    return {
      checkpoint: moment.snapshot,
      runs: here.map(({ step }) => ({ ...step, redo: includes.get(step.runId) === true })),
      windows: new Map(here.map(({ runId, windows }) => [runId, windows])),
      implied,
    }
  })
