import * as Effect from "effect/Effect"
import { SnapshotError } from "../Snapshots.ts"

/** How long aborted work gets to stop. Only a call on a dead network mount takes longer. */
const GRACE_MS = 2_000

export interface Job {
  /** Aborted by the deadline and by interruption. */
  readonly signal: AbortSignal
  /** Starts the time limit again. */
  readonly extend: () => void
}

/**
 * The one boundary between Effect and this layer's file work, which is plain promises because it runs
 * per file. The deadline is a real timer: a hung process does not care what the Effect clock says.
 */
export const runJob = <A>(
  action: string,
  timeoutMs: number,
  work: (job: Job) => Promise<A>,
): Effect.Effect<A, SnapshotError> =>
  Effect.async<A, SnapshotError>((resume) => {
    const controller = new AbortController()
    const deadline = setTimeout(() => void stop().then(() => fail(undefined)), timeoutMs)
    const fail = (cause: unknown) =>
      resume(Effect.fail(explain(action, controller.signal.aborted ? tooSlow(timeoutMs) : cause)))

    const finished = work({ signal: controller.signal, extend: () => deadline.refresh() })
      .finally(() => clearTimeout(deadline))
      .then((value) => resume(Effect.succeed(value)), fail)

    // Waits, so that no git process or write outlives the operation that the caller holds its lock for.
    const stop = () =>
      new Promise<void>((resolve) => {
        controller.abort()
        const grace = setTimeout(resolve, GRACE_MS)
        void finished.then(() => {
          clearTimeout(grace)
          resolve()
        })
      })
    return Effect.promise(stop)
  })

const tooSlow = (timeoutMs: number): string =>
  `it took longer than the time limit of ${timeoutMs / 1000} s. List large folders in a .gitignore, or use a smaller folder.`

const explain = (action: string, cause: unknown): SnapshotError =>
  cause instanceof SnapshotError
    ? cause
    : new SnapshotError({ message: `Could not ${action}: ${cause instanceof Error ? cause.message : String(cause)}` })
