import {
  type HeddleError,
  type Input,
  type Output,
  RestoreFailed,
  type Rollback,
  RollbackConflict,
  type StorageFailed,
} from "@heddle/contracts"
import * as Effect from "effect/Effect"
import { decideRollback } from "../../domain/commands/rollback.ts"
import type { OpenRestore, ThreadState } from "../../domain/thread.ts"
import { Database } from "../../store/Database.ts"
import { requireThread } from "../../store/threads.ts"
import { Checkpoints, listPaths } from "../../workspace/Checkpoints.ts"
import { folderOf, prepareFolder } from "../../workspace/folders.ts"
import { type Route, routeTo } from "../../workspace/route.ts"
import { type RestorePlan, type SnapshotError, Snapshots } from "../../workspace/Snapshots.ts"
import { type Committed, Journal } from "../Journal.ts"
import { Settings } from "../Settings.ts"
import { checkpointPoint } from "./points.ts"

type Services = Database | Journal | Checkpoints | Snapshots | Settings

const notRestored = ({ message }: SnapshotError): RestoreFailed =>
  new RestoreFailed({ message: `The files could not be restored, so nothing was rolled back. ${message}` })

const planRestore = (folder: string, route: Route): Effect.Effect<RestorePlan, RestoreFailed, Snapshots> =>
  Effect.flatMap(Snapshots, (snapshots) => snapshots.plan(folder, route.steps)).pipe(Effect.mapError(notRestored))

/** The inherited paths that the restore would really write. */
const sharedPaths = (route: Route, plan: RestorePlan): ReadonlyArray<string> => {
  const written = new Set(plan.files.map(({ path }) => path))
  return route.inheritedPaths.filter((path) => written.has(path))
}

const conflictsOf = (route: Route, plan: RestorePlan): ReadonlyArray<string> =>
  [...new Set([...plan.conflicts, ...sharedPaths(route, plan)])].sort()

const conflictError = (threadId: string, route: Route, plan: RestorePlan): RollbackConflict => {
  const shared = sharedPaths(route, plan)
  const reasons = [
    plan.conflicts.length > 0 ? [`Something else has changed ${listPaths(plan.conflicts)}.`] : [],
    shared.length > 0 ? [`Inherited runs changed ${listPaths(shared)}, in a folder that their thread still uses.`] : [],
  ]
  const message = `${reasons.flat().join(" ")} Nothing was rolled back. Set force to overwrite, or restoreFiles to false to keep the files.`
  return new RollbackConflict({ threadId, field: "force", message, paths: conflictsOf(route, plan) })
}

/** Puts the folder back as it was before a restore that did not finish. The caller holds both locks. */
const revert = (
  thread: ThreadState,
  { saved, target }: OpenRestore,
): Effect.Effect<ThreadState, RestoreFailed | StorageFailed, Services> =>
  Effect.gen(function* () {
    const snapshots = yield* Snapshots
    const folder = folderOf((yield* Settings).data, thread)
    // Somebody may have edited the half-restored files since.
    const found = yield* snapshots.capture(folder)
    yield* snapshots.apply(folder, { from: target, to: saved })
    const events = [{ type: "restore.reverted", data: { rescued: found.snapshot } }] as const
    return (yield* (yield* Journal).commit({ threadId: thread.id, before: thread, events })).thread
  }).pipe(
    Effect.catchTag(
      "SnapshotError",
      ({ message }) =>
        new RestoreFailed({
          message: `A rollback of thread "${thread.id}" stopped half-way, and its files could not be put back. ${message} The next command tries again; to give up, set another worktreePath with thread.update.`,
        }),
    ),
  )

/** Reverts a restore that a crash or a failure left open. The caller holds the thread's lock. */
export const settleRestore = (
  thread: ThreadState,
): Effect.Effect<ThreadState, RestoreFailed | StorageFailed, Services> =>
  Effect.gen(function* () {
    if (thread.restore === null) return thread
    const folder = folderOf((yield* Settings).data, thread)
    return yield* (yield* Checkpoints).inFolder(folder, revert(thread, thread.restore))
  })

/** Moves the conversation and the files, or neither. Changing files takes two commits: the intent, then the outcome. */
export const rollBack = (
  thread: ThreadState,
  command: Rollback,
  fingerprint: string,
): Effect.Effect<Committed, HeddleError, Services> =>
  Effect.gen(function* () {
    const { threadId, commandId, checkpointId } = command
    const { read } = yield* Database
    const journal = yield* Journal
    const target = yield* read(checkpointPoint(thread, checkpointId, "checkpointId"))
    const events = yield* decideRollback(thread, command, target)
    const answer = (before: ThreadState): Effect.Effect<Committed, StorageFailed> =>
      journal.commit({ threadId, before, events, commandId, fingerprint })
    if (!events.some((event) => event.type === "files.moved")) return yield* answer(thread)

    const route = yield* read(routeTo(thread, target))
    const folder = yield* prepareFolder((yield* Settings).data, thread)
    const restore = Effect.gen(function* () {
      const plan = yield* planRestore(folder, route)
      if (command.force !== true && conflictsOf(route, plan).length > 0)
        return yield* conflictError(threadId, route, plan)
      if (plan.files.length === 0) return yield* answer(thread)

      const intent = {
        type: "restore.started",
        data: { checkpointId, saved: plan.saved, target: plan.target },
      } as const
      const intended = (yield* journal.commit({ threadId, before: thread, events: [intent], commandId })).thread
      return yield* (yield* Snapshots).apply(folder, { from: plan.saved, to: plan.target }).pipe(
        Effect.mapError(notRestored),
        Effect.zipRight(answer(intended)),
        Effect.tapError(() => revert(intended, plan)),
      )
    })
    return yield* (yield* Checkpoints).inFolder(folder, Effect.uninterruptible(restore))
  })

export const previewRollback = ({
  threadId,
  checkpointId,
}: Input<"checkpoint.preview">): Effect.Effect<Output<"checkpoint.preview">, HeddleError, Services> =>
  Effect.gen(function* () {
    const { read } = yield* Database
    const thread = yield* read(requireThread(threadId))
    const target = yield* read(checkpointPoint(thread, checkpointId, "checkpointId"))
    const route = yield* read(routeTo(thread, target))
    if (route.steps.length === 0) return { files: [], conflicts: [] }

    const folder = yield* prepareFolder((yield* Settings).data, thread)
    const plan = yield* (yield* Checkpoints).inFolder(folder, planRestore(folder, route))
    return { files: plan.files, conflicts: conflictsOf(route, plan) }
  })
