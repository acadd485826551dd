import { StorageFailed } from "@heddle/contracts"
import * as Effect from "effect/Effect"
import { decideSteerLanded } from "../../domain/runs/steer.ts"
import { promptOf } from "../../history/prompt.ts"
import type { RunChannel } from "../../provider/port.ts"
import { Database } from "../../store/Database.ts"
import { readQueuedRun } from "../../store/log.ts"
import { provideFiles } from "../../workspace/attachedFiles.ts"
import { folderOf } from "../../workspace/folders.ts"
import { Journal } from "../Journal.ts"
import { Settings } from "../Settings.ts"
import type { Signals } from "./signals.ts"

/** Hands a run's driver the steers that wait for it. `orBreak` ends the run if the store fails. */
export const steersFor = (
  threadId: string,
  intoRunId: string,
  signals: Signals,
  orBreak: <A>(work: Effect.Effect<A, StorageFailed>) => Effect.Effect<A | undefined>,
): Effect.Effect<Pick<RunChannel, "takeSteer" | "steerWaits">, never, Database | Journal | Settings> =>
  Effect.gen(function* () {
    const { read } = yield* Database
    const journal = yield* Journal
    const { shared } = yield* Settings

    const take = Effect.gen(function* () {
      const queued = signals.takeSteer()
      if (queued === undefined) return null
      const { message } = yield* read(readQueuedRun(threadId, queued.queuedSequence))
      if (message === undefined) return yield* Effect.dieMessage(`The steer ${queued.runId} has no message`)
      if (message.attachments.length > 0) {
        const thread = yield* journal.current(threadId)
        yield* provideFiles(read, thread, folderOf(shared, thread), message.attachments).pipe(
          Effect.catchTag("WorkspaceFailed", ({ message }) => new StorageFailed({ message })),
        )
      }
      const record = journal.record(threadId, (thread) =>
        decideSteerLanded(thread, { runId: queued.runId, intoRunId }, message),
      )
      return { prompt: yield* promptOf(read, message), landed: yield* Effect.once(orBreak(record)) }
    })

    return { takeSteer: Effect.map(orBreak(take), (steer) => steer ?? null), steerWaits: signals.steerWaits }
  })
