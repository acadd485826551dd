import type { StorageFailed } from "@heddle/contracts"
import * as Effect from "effect/Effect"
import { decideRunEnd } from "../../domain/runs/end.ts"
import type { ActiveRun, ThreadState } from "../../domain/thread.ts"
import { Database } from "../../store/Database.ts"
import { requireRun } from "../../store/tree.ts"
import { Checkpoints, type RunFiles } from "../../workspace/Checkpoints.ts"
import { inSameFolder } from "../../workspace/folderAtEnd.ts"
import { endCutOffSetup, type SetupServices } from "../../workspace/setup.ts"
import { Journal } from "../Journal.ts"
import type { Performed } from "./perform.ts"

export interface Conclusion extends Performed {
  readonly partialText: (itemId: string) => string | undefined
  /** Asked at the moment of the commit. */
  readonly startNext: () => boolean
  /** The process that ran it has died. */
  readonly wasCutOff?: boolean
}

/** Takes the run's checkpoint and ends it. A run that a crash cut off ends the same way. */
export const conclude = (
  thread: ThreadState,
  { runId }: ActiveRun,
  { outcome, error, position, context, notes, partialText, startNext, wasCutOff = false }: Conclusion,
): Effect.Effect<void, StorageFailed, SetupServices | Journal | Checkpoints> =>
  Effect.gen(function* () {
    const row = yield* (yield* Database).read(requireRun(runId))
    const journal = yield* Journal
    if (row.provider_thread_id === null) yield* endCutOffSetup(thread, runId)
    const record = ({ notes: fileNotes, ...files }: RunFiles) =>
      journal.record(thread.id, (current) =>
        decideRunEnd(current, {
          ended: { runId, outcome, error, position, ...(context && { context }), ...files },
          partialText,
          notes: [...notes, ...fileNotes],
          startNext: startNext(),
        }),
      )
    yield* (yield* Checkpoints).after(thread, row, (files) =>
      Effect.flatMap(inSameFolder(thread, row, files, wasCutOff), record),
    )
  })
