import { FilesNotRestorable } from "@heddle/contracts"
import * as Effect from "effect/Effect"
import type { Point } from "../domain/point.ts"
import type { ThreadState } from "../domain/thread.ts"
import { filesOf } from "../projection/runs.ts"
import type { RunRow } from "../projection/tables.ts"
import type { Query } from "../store/Database.ts"
import { readOverlaps } from "../store/files.ts"
import { requireRun } from "../store/tree.ts"
import { type Overlaps, overlapsOf } from "./overlaps.ts"
import type { Step } from "./Snapshots.ts"

/** How the files get from where they are to a checkpoint: back over some runs, then forward over others. */
export interface Route extends Overlaps {
  readonly steps: ReadonlyArray<Step>
  /** Paths that an undone run of another thread changed. That thread may still need them. */
  readonly inheritedPaths: ReadonlyArray<string>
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
const runsBetween = (from: string | null, to: string | null): Query<{ undo: Array<RunRow>; redo: Array<RunRow> }> =>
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

const changeOf = (thread: ThreadState, run: RunRow): Query<Overlaps & { step: Step }, FilesNotRestorable> => {
  const refuse = (problem: string): FilesNotRestorable =>
    new FilesNotRestorable({
      threadId: thread.id,
      field: "restoreFiles",
      message: `Run "${run.id}" ${problem}, so its files cannot be restored. Set restoreFiles to false to roll back the conversation alone.`,
    })
  if (run.snapshot_before === null || run.snapshot_after === null) return refuse("has no snapshot")
  if (run.worktree_path !== thread.settings.worktreePath) return refuse("worked in another folder")
  const step = { from: run.snapshot_before, to: run.snapshot_after }
  return Effect.map(readOverlaps(run.id), (rows) => ({ step, ...overlapsOf(step, rows) }))
}

export const routeTo = (thread: ThreadState, target: Point): Query<Route, FilesNotRestorable> =>
  Effect.gen(function* () {
    const { undo, redo } = yield* runsBetween(thread.filesAt, target?.head.filesAt ?? null)
    const undone = yield* Effect.forEach(undo, (run) => changeOf(thread, run))
    const redone = yield* Effect.forEach(redo, (run) => changeOf(thread, run))
    const inherited = undo.filter((run) => run.thread_id !== thread.id).flatMap(filesOf)
    return {
      steps: [...undone.map(({ step }) => ({ from: step.to, to: step.from })), ...redone.map(({ step }) => step)],
      windows: [...undone, ...redone].flatMap(({ windows }) => windows),
      restores: [...undone, ...redone].flatMap(({ restores }) => restores),
      inheritedPaths: [...new Set(inherited.map(({ path }) => path))].sort(),
    }
  })
