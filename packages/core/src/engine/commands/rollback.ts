import { type HeddleError, type Input, type Output, type Rollback, RollbackConflict } from "@heddle/contracts"
import * as Effect from "effect/Effect"
import { decideRollback } from "../../domain/commands/rollback.ts"
import type { ThreadState } from "../../domain/thread.ts"
import { mergesOwedAt } from "../../merge/ledger.ts"
import { Database } from "../../store/Database.ts"
import { requireThread } from "../../store/threads.ts"
import { pastConflicts, pathsOf, presentConflicts, reasonsOf } from "../../workspace/conflicts.ts"
import { prepareFolder } from "../../workspace/folders.ts"
import { Occupancy } from "../../workspace/Occupancy.ts"
import { confirmFolder, type Route, routeTo } from "../../workspace/route.ts"
import { Snapshots } from "../../workspace/Snapshots.ts"
import { type Committed, Journal } from "../Journal.ts"
import type { Settings } from "../Settings.ts"
import { checkpointPoint } from "./points.ts"
import { carryOut, notRestored, type Site } from "./restore.ts"

type Services = Database | Journal | Occupancy | Snapshots | Settings

/** The rollback and its preview both judge by this. */
const assess = (thread: ThreadState, { folder, neighbours }: Site, route: Route) =>
  Effect.gen(function* () {
    yield* confirmFolder(thread, folder, route)
    const plan = yield* (yield* Snapshots).plan(folder, route.steps)
    return { plan, conflicts: [...(yield* pastConflicts(plan, route)), ...presentConflicts(plan, neighbours)] }
  }).pipe(Effect.catchTag("SnapshotError", notRestored))

/** Moves the conversation and the files, or neither. */
export const rollBack = (
  thread: ThreadState,
  command: Rollback,
  fingerprint: string,
): Effect.Effect<Committed, HeddleError, Services> =>
  Effect.gen(function* () {
    const { threadId, commandId, checkpointId } = command
    const { read } = yield* Database
    const target = yield* read(checkpointPoint(thread, checkpointId, "checkpointId"))
    const merges = yield* read(mergesOwedAt(threadId, target?.head.runId ?? null))
    const events = yield* decideRollback(thread, command, target, merges)
    const answer = (yield* Journal).commit({ threadId, before: thread, events, commandId, fingerprint })
    if (!events.some((event) => event.type === "files.moved")) return yield* answer

    const route = yield* read(routeTo(thread, target))
    if (route.steps.length === 0) return yield* answer

    const folder = yield* prepareFolder(thread)
    return yield* (yield* Occupancy).visit(threadId, folder, (visit) =>
      Effect.gen(function* () {
        const site = { ...visit, folder }
        const { plan, conflicts } = yield* assess(thread, site, route)
        const paths = pathsOf(conflicts)
        if (paths.length > 0 && command.force !== true) {
          const message = `${reasonsOf(conflicts)} Nothing was rolled back. Set force to overwrite, or restoreFiles to false to keep the files.`
          return yield* new RollbackConflict({ threadId, field: "force", message, paths })
        }
        if (plan.files.length === 0) return yield* answer
        return yield* carryOut(thread, site, {
          commandId,
          fingerprint,
          checkpointId,
          plan,
          keep: paths,
          outcome: events,
        })
      }),
    )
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

    const folder = yield* prepareFolder(thread)
    const { plan, conflicts } = yield* (yield* Occupancy).visit(threadId, folder, (visit) =>
      assess(thread, { ...visit, folder }, route),
    )
    return { files: plan.files, conflicts: pathsOf(conflicts) }
  })
