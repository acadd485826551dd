import type { StorageFailed } from "@heddle/contracts"
import * as Effect from "effect/Effect"
import { type ThreadState, worksInCopy } from "../domain/thread.ts"
import { Settings } from "../Settings.ts"
import { Database } from "../store/Database.ts"
import { readRun } from "../store/views/tree.ts"
import { folderOf } from "./folders.ts"
import { runJob } from "./git/job.ts"
import { defaultLimits } from "./git/limits.ts"
import { Occupancy } from "./Occupancy.ts"
import { type SnapshotError, Snapshots } from "./Snapshots.ts"
import { noteProvided, type SetupState, type Stamps, setupNote, stampFiles } from "./worktrees/notes.ts"
import { privateFolder } from "./worktrees/record.ts"

/*
 * A setup's files are nobody's change. They are there before the run's first snapshot, so no checkpoint, rollback or
 * diff of a run has them. The folder's notes say which they are, for a merge and a delete.
 */

export type SetupServices = Database | Occupancy | Snapshots | Settings

type Noting<A> = Effect.Effect<A, SnapshotError | StorageFailed, SetupServices>

const job = <A>(root: string, work: (signal: AbortSignal) => Promise<A>) =>
  runJob(`keep track of the setup of ${root}`, defaultLimits.timeoutMs, ({ signal }) => work(signal))

/** The top of the isolated folder that the thread works in, or null if it works in another. */
export const isolatedRootOf = (shared: string, thread: ThreadState): string | null =>
  thread.isolation !== null && worksInCopy(thread) ? privateFolder(shared, thread.isolation.threadId) : null

export const readSetup = (root: string): Effect.Effect<SetupState, SnapshotError> =>
  job(root, () => setupNote.read(root))

/** A folder that cannot be captured can still be set up, as it can still be worked in. */
const captureIfPossible = (folder: string): Effect.Effect<string | null, never, Snapshots> =>
  Effect.flatMap(Snapshots, ({ capture }) => capture(folder)).pipe(
    Effect.match({ onSuccess: ({ snapshot }) => snapshot, onFailure: () => null }),
  )

/** Writes the state, with what has changed in the folder since `from` as one more step. */
export const noteStep = (root: string, folder: string, from: string | null, state: SetupState) =>
  Effect.gen(function* () {
    const to = from === null ? null : yield* captureIfPossible(folder)
    const step = from === null || to === null || from === to ? [] : [{ from, to }]
    yield* job(root, () => setupNote.write(root, { ...state, steps: [...state.steps, ...step] }))
  })

const withState = <A>(
  thread: ThreadState,
  root: string,
  work: (state: SetupState, folder: string) => Noting<A>,
): Noting<A> =>
  Effect.gen(function* () {
    const folder = folderOf((yield* Settings).shared, thread)
    return yield* (yield* Occupancy).visit(thread.id, folder, ({ whileHeld }) =>
      whileHeld(Effect.flatMap(readSetup(root), (state) => work(state, folder))),
    )
  })

/** `taken` means that another thread in the same folder is setting it up. Stamps mean that it is this run's turn. */
export const beginSetup = (thread: ThreadState, root: string, runId: string): Noting<"done" | "taken" | Stamps> =>
  withState(thread, root, (state, folder) =>
    Effect.gen(function* () {
      if (state.succeeded) return "done"
      const other = state.open && (yield* (yield* Database).read(readRun(state.open.runId)))
      if (other?.ended_at === null && other.id !== runId) return "taken"
      const open = { runId, from: yield* captureIfPossible(folder) }
      yield* job(root, () => setupNote.write(root, { ...state, open }))
      return yield* job(root, (signal) => stampFiles(root, [""], signal))
    }),
  )

/** Notes what the run's setup did, if that is still open. Without `before`, a delete takes no file for the setup's. */
export const endSetup = (
  thread: ThreadState,
  root: string,
  runId: string,
  { succeeded, before }: { readonly succeeded: boolean; readonly before?: Stamps },
): Noting<void> =>
  withState(thread, root, ({ open, steps }, folder) =>
    Effect.gen(function* () {
      if (open?.runId !== runId) return
      if (before !== undefined) {
        yield* job(root, async (signal) => noteProvided(root, before, await stampFiles(root, [""], signal)))
      }
      yield* noteStep(root, folder, open.from, { succeeded, open: null, steps })
    }),
  )

/** For a run that ends before it has reached its provider. A kill may have cut its setup off. */
export const endCutOffSetup = (thread: ThreadState, runId: string): Effect.Effect<void, StorageFailed, SetupServices> =>
  Effect.gen(function* () {
    const root = isolatedRootOf((yield* Settings).shared, thread)
    if (root === null || (yield* readSetup(root)).open?.runId !== runId) return
    yield* endSetup(thread, root, runId, { succeeded: false })
  }).pipe(Effect.catchTag("SnapshotError", ({ message }) => Effect.logWarning(message)))

/** A snapshot of an isolated folder, less what its setups did. Where somebody has built on that, it stays. */
export const withoutSetup = (root: string, snapshot: string): Effect.Effect<string, SnapshotError, Snapshots> =>
  Effect.gen(function* () {
    const { merge } = yield* Snapshots
    return yield* Effect.reduceRight((yield* readSetup(root)).steps, snapshot, ({ from, to }, ours) =>
      Effect.map(merge({ base: to, ours, theirs: from, oursWins: true }), (merged) => merged.snapshot),
    )
  })
