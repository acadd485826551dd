import { type HeddleError, type Input, parseCheckpointId, type ThreadDiff, WorkspaceFailed } from "@heddle/contracts"
import * as Effect from "effect/Effect"
import type { Point } from "../../domain/point.ts"
import type { ThreadState } from "../../domain/thread.ts"
import { filesOf } from "../../projection/runs.ts"
import type { RunRow } from "../../projection/tables.ts"
import { Database, type Query } from "../../store/Database.ts"
import { readThread, requireThread } from "../../store/threads.ts"
import { requireRun } from "../../store/tree.ts"
import { momentAt, snapshotMissing } from "../../workspace/moment.ts"
import { runsBetween } from "../../workspace/route.ts"
import { type DiffStep, Snapshots } from "../../workspace/Snapshots.ts"
import { checkpointPoint, forkPoint, pointAt } from "../commands/points.ts"

const REMEDY = "Choose checkpoints that leave that run out."

/** A checkpoint of the thread, of what it inherits, or of a living thread of its family. */
const familyPoint = (thread: ThreadState, checkpointId: string, field: string): Query<Point, HeddleError> =>
  Effect.gen(function* () {
    const owner = yield* readThread(parseCheckpointId(checkpointId)?.threadId ?? thread.id)
    const isRelative = owner !== null && !owner.deleted && owner.rootThreadId === thread.rootThreadId
    return yield* checkpointPoint(isRelative ? owner : thread, checkpointId, field)
  })

const stepOf = (thread: ThreadState, run: RunRow): Effect.Effect<DiffStep, HeddleError> =>
  run.snapshot_before === null || run.snapshot_after === null
    ? snapshotMissing(thread.id, "to", run, REMEDY)
    : Effect.succeed({ from: run.snapshot_before, to: run.snapshot_after, paths: filesOf(run).map(({ path }) => path) })

const snapshotAt = (thread: ThreadState, point: Point, field: string): Query<string, HeddleError> =>
  Effect.flatMap(momentAt(thread, point), (moment) => {
    if (moment === null) return Effect.dieMessage("A point that follows a change of files has no run")
    return moment.snapshot === null
      ? snapshotMissing(thread.id, field, moment.run, REMEDY)
      : Effect.succeed(moment.snapshot)
  })

/** Along one path, the runs in between. Across a branch, one step from the one folder to the other. */
const stepsBetween = (thread: ThreadState, from: Point, to: Point): Query<ReadonlyArray<DiffStep>, HeddleError> =>
  Effect.gen(function* () {
    const { undo, redo } = yield* runsBetween(from?.head.filesAt ?? null, to?.head.filesAt ?? null)
    if (undo.length > 0 && redo.length > 0) {
      return [{ from: yield* snapshotAt(thread, from, "from"), to: yield* snapshotAt(thread, to, "to") }]
    }
    const steps = yield* Effect.forEach([...undo, ...redo], (run) => stepOf(thread, run))
    return undo.length === 0 ? steps : steps.map((step) => ({ ...step, from: step.to, to: step.from }))
  })

const stepsFor = ({ threadId, from, to }: Input<"thread.diff">): Query<ReadonlyArray<DiffStep>, HeddleError> =>
  Effect.gen(function* () {
    const thread = yield* requireThread(threadId)
    const end = yield* to === undefined ? forkPoint(thread) : familyPoint(thread, to, "to")
    if (from !== undefined) return yield* stepsBetween(thread, yield* familyPoint(thread, from, "from"), end)
    if (to === undefined) return yield* stepsBetween(thread, yield* pointAt(thread.base?.runId ?? null), end)

    // A thread's start is no run of its own, and a run that changed nothing may have no snapshot.
    if (end === null || parseCheckpointId(to)?.ordinal === 0 || end.head.filesAt !== end.head.runId) return []
    return [yield* stepOf(thread, yield* requireRun(end.head.runId))]
  })

export const getDiff = (input: Input<"thread.diff">): Effect.Effect<ThreadDiff, HeddleError, Database | Snapshots> =>
  Effect.flatMap(Database, ({ read }) => read(stepsFor(input))).pipe(
    Effect.flatMap((steps) =>
      steps.length === 0
        ? Effect.succeed({ files: [], patch: "" })
        : Effect.flatMap(Snapshots, ({ diff }) => diff(steps)),
    ),
    Effect.catchTag(
      "SnapshotError",
      ({ message }) => new WorkspaceFailed({ message: `The checkpoints could not be compared. ${message}` }),
    ),
  )
