import { RestoreFailed, type StorageFailed } from "@heddle/contracts"
import * as Effect from "effect/Effect"
import type { Events } from "../../domain/decision.ts"
import type { ThreadState } from "../../domain/thread.ts"
import { conflictsWithNeighbours, reasonsOf, writtenBy, writtenOf } from "../../workspace/conflicts.ts"
import { folderOf } from "../../workspace/folders.ts"
import { identityOf } from "../../workspace/identity.ts"
import { listNames } from "../../workspace/names.ts"
import { Occupancy, type Visit } from "../../workspace/Occupancy.ts"
import { writtenUnder } from "../../workspace/overlaps.ts"
import { type RestorePlan, SnapshotError, Snapshots } from "../../workspace/Snapshots.ts"
import { type Trace, whyDifferent } from "../../workspace/sameFolder.ts"
import { type Committed, Journal } from "../Journal.ts"
import { Settings } from "../Settings.ts"

/** A thread's folder, with the locks of both held. */
export interface Site extends Pick<Visit, "neighbours" | "whileHeld"> {
  readonly folder: string
}

export interface Restore {
  readonly commandId: string
  readonly fingerprint: string
  readonly checkpointId: string | null
  readonly plan: RestorePlan
  /** The paths to keep for `files.restore`, as far as the plan writes them. */
  readonly keep: ReadonlyArray<string>
  /** They close the restore, and answer the command. */
  readonly outcome: Events
  /** Gives the events that follow those, from the paths that somebody saved while the restore was writing. */
  readonly afterwards?: (kept: ReadonlyArray<string>) => Events
}

type Restoring<A> = Effect.Effect<A, RestoreFailed | StorageFailed, Journal | Snapshots>

export const notRestored = ({ message }: SnapshotError): RestoreFailed =>
  new RestoreFailed({ message: `The files could not be restored, so nothing was changed. ${message}` })

const notReverted =
  (thread: ThreadState) =>
  ({ message }: { readonly message: string }): RestoreFailed =>
    new RestoreFailed({
      message: `A restore of thread "${thread.id}" stopped half-way, and its files could not be put back. ${message} The next command tries again; to give up, set another worktreePath with thread.update.`,
    })

const intentOf = ({ neighbours }: Site, plan: RestorePlan, keep: ReadonlyArray<string>) => ({
  saved: plan.saved,
  target: plan.target,
  overwritten: writtenOf(plan)(keep),
  alongside: writtenUnder(neighbours, writtenBy(plan)),
})

/** The user's folder in which the thread has a restore open. Each path there may be on either side of it. */
export const traceOfRestore = ({ restore, settings: { worktreePath: path } }: ThreadState): Trace | undefined =>
  restore?.folder === undefined || path === null
    ? undefined
    : { path, identity: restore.folder, snapshots: [restore.saved, restore.target] }

/**
 * Puts an open restore's paths back as they were. What somebody has made of them since is saved, and
 * on record, before it is overwritten, so that this too can stop anywhere.
 */
const revert = (thread: ThreadState, site: Site, mayDisturb: boolean): Restoring<ThreadState> =>
  Effect.gen(function* () {
    if (thread.restore === null) return thread
    const snapshots = yield* Snapshots
    const journal = yield* Journal
    const record = (before: ThreadState, ...events: Events) =>
      Effect.map(journal.commit({ threadId: thread.id, before, events }), (committed) => committed.thread)

    const trace = traceOfRestore(thread)
    const different = trace === undefined ? null : yield* whyDifferent(site.folder, trace)
    if (different !== null) return yield* new SnapshotError({ message: `It began in another folder. ${different}` })

    const back = { from: thread.restore.target, to: thread.restore.saved }
    const plan = yield* site.whileHeld(snapshots.plan(site.folder, [back]))
    const disturbed = mayDisturb ? [] : conflictsWithNeighbours(plan, site.neighbours)
    if (disturbed.length > 0)
      return yield* new SnapshotError({ message: `${reasonsOf(disturbed)} Wait for it to end.` })

    let current = thread
    if (plan.conflicts.length > 0) {
      if (plan.saved !== thread.restore.rescued) {
        const data = { ...intentOf(site, plan, plan.conflicts), ...(yield* identityOf(thread)) }
        current = yield* record(thread, { type: "restore.rescued", data })
        yield* Effect.logWarning(
          `Reverting a restore of thread "${thread.id}" overwrites later edits to ${listNames(plan.conflicts)}. Bring them back with files.restore, or heddle saved, as saved files ${current.sequence}.`,
        )
      }
      yield* site.whileHeld(snapshots.apply(site.folder, { from: plan.saved, to: plan.target }))
    }
    // Every path, and not only those that differ, so that no half-written draft or empty folder is left.
    yield* site.whileHeld(snapshots.apply(site.folder, back))
    return yield* record(current, { type: "restore.reverted", data: {} })
  }).pipe(Effect.catchTag("SnapshotError", notReverted(thread)))

/** Reverts a restore that a crash or a failure left open. The caller holds the thread's lock. */
export const settleRestore = (
  thread: ThreadState,
): Effect.Effect<ThreadState, RestoreFailed | StorageFailed, Journal | Snapshots | Occupancy | Settings> =>
  Effect.gen(function* () {
    if (thread.restore === null) return thread
    const { shared, homes } = yield* Settings
    yield* Effect.catchTag(homes.confirm(thread), "FolderNotFound", notReverted(thread))
    const folder = folderOf(shared, thread)
    return yield* (yield* Occupancy).visit(thread.id, folder, (visit) => revert(thread, { ...visit, folder }, false))
  })

/** Writes the plan and commits the outcome, or does neither. It takes two commits: the intent, then the outcome. */
export const carryOut = (thread: ThreadState, site: Site, restore: Restore): Restoring<Committed> =>
  Effect.gen(function* () {
    const { commandId, fingerprint, checkpointId, plan, keep, outcome, afterwards = () => [] } = restore
    const journal = yield* Journal
    const entry = { threadId: thread.id, commandId }
    const data = { checkpointId, ...intentOf(site, plan, keep), ...(yield* identityOf(thread)) }
    const events: Events = [{ type: "restore.started", data }]
    const intended = (yield* journal.commit({ ...entry, before: thread, events })).thread
    return yield* (yield* Snapshots).apply(site.folder, { from: plan.saved, to: plan.target }).pipe(
      Effect.mapError(notRestored),
      site.whileHeld,
      Effect.tap((kept) =>
        kept.length === 0
          ? Effect.void
          : Effect.logWarning(`${listNames(kept)} changed during a restore, and stayed as saved.`),
      ),
      Effect.flatMap((kept) =>
        journal.commit({ ...entry, before: intended, events: [...outcome, ...afterwards(kept)], fingerprint }),
      ),
      // The intent already names the neighbours that it was forced on.
      Effect.tapError(() => revert(intended, site, true)),
    )
  }).pipe(Effect.uninterruptible)
