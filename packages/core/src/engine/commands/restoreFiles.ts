import { type HeddleError, InvalidRequest, RestoreConflict, type RestoreFiles } from "@heddle/contracts"
import * as Effect from "effect/Effect"
import { decideRestoreFiles, type Save } from "../../domain/commands/restoreFiles.ts"
import type { ThreadState } from "../../domain/thread.ts"
import type { Settings } from "../../Settings.ts"
import { Database } from "../../store/Database.ts"
import { readSave } from "../../store/views/files.ts"
import type { Committed } from "../../thread/Owner.ts"
import { Owners } from "../../thread/Owners.ts"
import { presentConflicts, reasonsOf, unforced, writtenBy } from "../../workspace/conflicts.ts"
import { prepareFolder } from "../../workspace/folders.ts"
import { Occupancy } from "../../workspace/Occupancy.ts"
import { Snapshots } from "../../workspace/Snapshots.ts"
import { whyDifferentFor } from "../../workspace/sameFolder.ts"
import { carryOut, notRestored } from "./restore.ts"

const confirmFolder = (thread: ThreadState, folder: string, { worktreePath, folder: identity, target }: Save) =>
  Effect.gen(function* () {
    if (!identity || worktreePath === null) return
    const reason = yield* whyDifferentFor(thread, folder, { path: worktreePath, identity, snapshots: [target] })
    if (reason === null) return
    const message = `savedId: these files belong in another folder. ${reason} Move the thread back there first.`
    return yield* new InvalidRequest({ field: "savedId", message })
  }).pipe(Effect.catchTag("SnapshotError", notRestored))

/** Writes saved files back. No checkpoint leads to what they replace, so all of that is kept in turn. */
export const restoreFiles = (
  thread: ThreadState,
  command: RestoreFiles,
  fingerprint: string,
): Effect.Effect<Committed, HeddleError, Database | Owners | Occupancy | Snapshots | Settings> =>
  Effect.gen(function* () {
    const { threadId, commandId } = command
    const stored = yield* (yield* Database).read(readSave(threadId, command.savedId))
    const save = yield* decideRestoreFiles(thread, command, stored)
    const { saved, target, paths } = save
    const folder = yield* prepareFolder(thread)

    return yield* (yield* Occupancy).visit(threadId, folder, ({ neighbours, whileHeld }) =>
      Effect.gen(function* () {
        yield* confirmFolder(thread, folder, save)
        const snapshots = yield* Snapshots
        const plan = yield* Effect.mapError(
          snapshots.plan(folder, [{ from: target, to: saved }], { only: paths }),
          notRestored,
        )
        const conflicts = presentConflicts(plan, neighbours)
        const refused = unforced(conflicts, command)
        if (refused.length > 0) {
          const message = `${reasonsOf(conflicts)} Nothing was restored. Use force to overwrite.`
          return yield* new RestoreConflict({ threadId, field: "force", message, paths: refused })
        }
        if (plan.files.length === 0) {
          return yield* (yield* Owners).submit(threadId, { type: "restore_finished" }, { commandId, fingerprint })
        }
        return yield* carryOut(
          thread,
          { folder, neighbours, whileHeld },
          {
            commandId,
            fingerprint,
            checkpointId: null,
            plan,
            keep: writtenBy(plan),
            finish: () => ({ type: "restore_finished" }),
          },
        )
      }),
    )
  })
