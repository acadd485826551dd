import type { StorageFailed } from "@heddle/contracts"
import * as Effect from "effect/Effect"
import type { ActiveRun, ThreadState } from "../../domain/thread.ts"
import type { Committed } from "../../thread/Owner.ts"
import { Owners } from "../../thread/Owners.ts"
import { Checkpoints, type RunFiles } from "../../workspace/Checkpoints.ts"
import { inSameFolder } from "../../workspace/identity.ts"
import { endCutOffSetup, type SetupServices } from "../../workspace/setup.ts"
import type { Performed } from "./perform.ts"

export interface Conclusion {
  /** Asked at the moment of the step, since a report may be lost until then. */
  readonly performed: () => Performed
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
  { performed, partialText, startNext, wasCutOff = false }: Conclusion,
): Effect.Effect<Committed, StorageFailed, SetupServices | Owners | Checkpoints> =>
  Effect.gen(function* () {
    const owners = yield* Owners
    const row = yield* owners.runRow(thread.id, runId)
    if (row.provider_thread_id === null) yield* endCutOffSetup(thread, runId)
    const record = ({ notes: fileNotes, ...files }: RunFiles) =>
      owners.record(thread.id, {
        type: "run_ended",
        end: () => {
          const { outcome, error, position, context, notes } = performed()
          const ended = { runId, outcome, error, position, ...(context && { context }), ...files }
          return { ended, partialText, notes: [...notes, ...fileNotes], startNext: startNext() }
        },
      })
    return yield* (yield* Checkpoints).after(thread, row, (files) =>
      Effect.flatMap(inSameFolder(thread, row, files, wasCutOff), record),
    )
  })
