import { type ForkCommit, MergeConflict } from "@heddle/contracts"
import * as Effect from "effect/Effect"
import type { MergedFiles } from "../domain/commands/merge.ts"
import type { ThreadState } from "../domain/thread.ts"
import { Settings } from "../Settings.ts"
import { writtenBy } from "../workspace/conflicts.ts"
import { runJob } from "../workspace/git/job.ts"
import { defaultLimits } from "../workspace/git/limits.ts"
import { identityOf } from "../workspace/identity.ts"
import { listNames } from "../workspace/names.ts"
import type { Neighbour } from "../workspace/Occupancy.ts"
import { type RestorePlan, type SnapshotError, Snapshots } from "../workspace/Snapshots.ts"
import { privateFolder } from "../workspace/worktrees/record.ts"
import { type ForkCommits, findCommits } from "./commits.ts"
import { type ForkFiles, notMerged, planMerge } from "./files.ts"

/** The target's folder, with its lock held. */
interface Site {
  readonly folder: string
  readonly neighbours: ReadonlyArray<Neighbour>
}

export interface Merge {
  readonly source: ThreadState
  readonly target: ThreadState
  readonly fork: ForkFiles
}

export const commitsOf = (
  { id }: ThreadState,
  { folder, neighbours: [neighbour] }: Site,
): Effect.Effect<ForkCommits, SnapshotError, Settings> =>
  Effect.gen(function* () {
    const { shared } = yield* Settings
    const found = yield* runJob("read the fork's commits", defaultLimits.timeoutMs, ({ signal }) =>
      findCommits(shared, privateFolder(shared, id), folder, signal),
    )
    if (found.move === null || neighbour === undefined) return found
    const refusal = `Thread "${neighbour.threadId}" is running in the parent's folder. Wait for it to end.`
    return { ...found, move: { refusal } }
  })

const keptCommits = ({ source, target }: Merge, site: Site, plan: RestorePlan) =>
  Effect.gen(function* () {
    const { commits, move } = yield* commitsOf(source, site)
    if (move === null) return null
    if ("from" in move) return { commits, ...(yield* (yield* Snapshots).fastForward(site.folder, plan, move)) }
    const message = `keepCommits: the fork's commits cannot be kept, so nothing was merged. ${move.refusal}`
    return yield* new MergeConflict({ threadId: target.id, field: "keepCommits", message, paths: [], conflicts: [] })
  }).pipe(Effect.catchTag("SnapshotError", notMerged))

const noticeOf = ({ source, fork }: Merge, plan: RestorePlan, commits: ReadonlyArray<ForkCommit>): string =>
  [
    `Merged from fork "${source.id}": ${plan.files.length === 0 ? "no file" : listNames(writtenBy(plan))}.`,
    ...(commits.length === 0 ? [] : [`Kept its commits: ${listNames(commits.map(({ subject }) => subject))}.`]),
    ...(fork.oversized.length === 0 ? [] : [`Too large to merge: ${listNames(fork.oversized)}.`]),
  ].join(" ")

/** What a merge writes into the target's folder, and what its run records. A preview judges by this too. */
export const planWrites = (merge: Merge, site: Site, keepCommits: boolean) =>
  Effect.gen(function* () {
    const plan = yield* planMerge(merge.target, site, merge.fork)
    const kept = keepCommits ? yield* keptCommits(merge, site, plan) : null
    const files: MergedFiles = {
      sourceSnapshot: merge.fork.snapshot,
      before: kept?.before ?? plan.saved,
      after: kept?.after ?? plan.target,
      changes: plan.files,
      movesBranch: kept !== null,
      notice: noticeOf(merge, plan, kept?.commits ?? []),
      ...(yield* identityOf(merge.target)),
    }
    return { plan: { ...plan, target: kept?.target ?? plan.target }, files }
  })
