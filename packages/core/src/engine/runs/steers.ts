import { StorageFailed } from "@heddle/contracts"
import * as Effect from "effect/Effect"
import type { Report } from "../../domain/step.ts"
import { promptOf } from "../../history/prompt.ts"
import { promptBlocked } from "../../provider/errors.ts"
import type { RunChannel, Steer } from "../../provider/port.ts"
import { Settings } from "../../Settings.ts"
import { Database } from "../../store/Database.ts"
import { Owners } from "../../thread/Owners.ts"
import { provideFiles } from "../../workspace/attachedFiles.ts"
import { folderOf } from "../../workspace/folders.ts"
import type { Conceal } from "./secrets.ts"
import type { Signals } from "./signals.ts"

/** Hands a run's driver the steers that wait for it. `orBreak` ends the run if the store fails. */
export const steersFor = (
  threadId: string,
  intoRunId: string,
  signals: Signals,
  conceal: Conceal,
  orBreak: <A>(work: Effect.Effect<A, StorageFailed>) => Effect.Effect<A | undefined>,
): Effect.Effect<Pick<RunChannel, "takeSteer" | "steerWaits">, never, Database | Owners | Settings> =>
  Effect.gen(function* () {
    const { read } = yield* Database
    const owners = yield* Owners
    const { shared } = yield* Settings

    const record = (report: Report) => Effect.asVoid(orBreak(owners.record(threadId, report)))

    const take: Effect.Effect<Steer | null, StorageFailed> = Effect.gen(function* () {
      const queued = signals.takeSteer()
      if (queued === undefined) return null
      const { message } = yield* owners.queuedRun(threadId, queued.queuedSequence)
      if (message === undefined) return yield* Effect.dieMessage(`The steer ${queued.runId} has no message`)
      if (message.attachments.length > 0) {
        yield* owners.settled(threadId)
        const thread = yield* owners.current(threadId)
        yield* provideFiles(read, thread, folderOf(shared, thread), message.attachments).pipe(
          Effect.catchTag("WorkspaceFailed", ({ message }) => new StorageFailed({ message })),
        )
      }
      const prompt = yield* promptOf(read, message)
      const steer = { runId: queued.runId, intoRunId }
      // The log decides whether this or a cancel came first.
      const { events } = yield* owners.record(threadId, { type: "steer_sent", steer })
      if (events.length === 0) return yield* take
      return {
        prompt,
        landed: record({ type: "steer_landed", steer, message }),
        blocked: (reason) => {
          const { _tag, message } = promptBlocked(conceal(reason))
          return record({ type: "steer_blocked", steer, error: { _tag, message } })
        },
      }
    })

    return { takeSteer: Effect.map(orBreak(take), (steer) => steer ?? null), steerWaits: signals.steerWaits }
  })
