import { setMaxListeners } from "node:events"
import * as Data from "effect/Data"
import * as Effect from "effect/Effect"
import { rootMessage } from "../../store/errors.ts"

interface Explained {
  readonly message: string
}

export class BackupFailed extends Data.TaggedError("BackupFailed")<Explained> {}
export class BackupInvalid extends Data.TaggedError("BackupInvalid")<Explained> {}
export class DataFolderNotEmpty extends Data.TaggedError("DataFolderNotEmpty")<Explained> {}

/** File work. An interruption waits for it to stop, so that nothing is written after the clean-up. */
export const attempt = <A>(action: string, work: (signal: AbortSignal) => Promise<A>): Effect.Effect<A, BackupFailed> =>
  Effect.async<A, BackupFailed>((resume, signal) => {
    // Each file that is being read listens, and Node would warn of a leak from the eleventh.
    setMaxListeners(Number.POSITIVE_INFINITY, signal)
    const finished = work(signal).then(
      (value) => resume(Effect.succeed(value)),
      (failure) => resume(new BackupFailed({ message: `Could not ${action}: ${rootMessage(failure)}.` })),
    )
    return Effect.promise(() => finished)
  })
