import { StorageFailed } from "@heddle/contracts"
import * as Effect from "effect/Effect"
import type { Events } from "../../domain/decision.ts"
import { decideSteerBlocked, decideSteerLanded, decideSteerSent } from "../../domain/runs/steer.ts"
import type { ThreadState } from "../../domain/thread.ts"
import { promptOf } from "../../history/prompt.ts"
import { promptBlocked } from "../../provider/errors.ts"
import type { RunChannel, Steer } from "../../provider/port.ts"
import { Database } from "../../store/Database.ts"
import { readQueuedRun } from "../../store/log.ts"
import { provideFiles } from "../../workspace/attachedFiles.ts"
import { folderOf } from "../../workspace/folders.ts"
import { Journal } from "../Journal.ts"
import { Settings } from "../Settings.ts"
import type { Conceal } from "./secrets.ts"
import type { Signals } from "./signals.ts"

/** Hands a run's driver the steers that wait for it. `orBreak` ends the run if the store fails. */
export const steersFor = (
  threadId: string,
  intoRunId: string,
  signals: Signals,
  conceal: Conceal,
  orBreak: <A>(work: Effect.Effect<A, StorageFailed>) => Effect.Effect<A | undefined>,
): Effect.Effect<Pick<RunChannel, "takeSteer" | "steerWaits">, never, Database | Journal | Settings> =>
  Effect.gen(function* () {
    const { read } = yield* Database
    const journal = yield* Journal
    const { shared } = yield* Settings

    const record = (decide: (thread: ThreadState) => Events) => Effect.asVoid(orBreak(journal.record(threadId, decide)))

    const take: Effect.Effect<Steer | null, StorageFailed> = Effect.gen(function* () {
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
      const prompt = yield* promptOf(read, message)
      const steer = { runId: queued.runId, intoRunId }
      // The log decides whether this or a cancel came first.
      const { events } = yield* journal.record(threadId, (thread) => decideSteerSent(thread, steer))
      if (events.length === 0) return yield* take
      return {
        prompt,
        landed: record((thread) => decideSteerLanded(thread, steer, message)),
        blocked: (reason) => {
          const { _tag, message } = promptBlocked(conceal(reason))
          return record((thread) => decideSteerBlocked(thread, steer, { _tag, message }))
        },
      }
    })

    return { takeSteer: Effect.map(orBreak(take), (steer) => steer ?? null), steerWaits: signals.steerWaits }
  })
