import * as Effect from "effect/Effect"
import type { Point } from "../domain/point.ts"
import type { ThreadState } from "../domain/thread.ts"
import type { RunRow } from "../projection/tables.ts"
import type { Query } from "../store/Database.ts"
import { readGitRuns } from "../store/views/files.ts"
import { requireRun } from "../store/views/tree.ts"
import { isIncluded } from "./leftAlone.ts"
import { momentAt } from "./moment.ts"
import type { Overlaps } from "./overlaps.ts"
import { changeOf, type Route } from "./route.ts"
import type { RollbackOptions } from "./Snapshots.ts"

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
