import type { HeddleError, MergeBack } from "@heddle/contracts"
import * as Effect from "effect/Effect"
import { decideMerge, type MergedFiles, obstacleToMerge } from "../../domain/commands/merge.ts"
import { busy, type Events } from "../../domain/decision.ts"
import type { ThreadState } from "../../domain/thread.ts"
import { captureFork, type ForkFiles, planMerge } from "../../merge/files.ts"
import { givenBy, lastMergedSnapshot } from "../../merge/ledger.ts"
import { readNews, renderReport, type Whereabouts } from "../../merge/report.ts"
import { Database, type Query } from "../../store/Database.ts"
import { requireThread } from "../../store/threads.ts"
import { writtenBy } from "../../workspace/conflicts.ts"
import { folderOf, prepareFolder } from "../../workspace/folders.ts"
import { identityOf } from "../../workspace/identity.ts"
import { listNames } from "../../workspace/names.ts"
import { Occupancy } from "../../workspace/Occupancy.ts"
import type { RestorePlan, Snapshots } from "../../workspace/Snapshots.ts"
import { type Committed, Journal } from "../Journal.ts"
import { Settings } from "../Settings.ts"
import { pointAt } from "./points.ts"
import { carryOut } from "./restore.ts"

const mergedFiles = (sourceId: string, fork: ForkFiles, plan: RestorePlan): MergedFiles => {
  const leftBehind = fork.oversized.length === 0 ? "" : ` Too large to merge: ${listNames(fork.oversized)}.`
  return {
    sourceSnapshot: fork.snapshot,
    before: plan.saved,
    after: plan.target,
    changes: plan.files,
    notice: `Merged from fork "${sourceId}": ${listNames(writtenBy(plan))}.${leftBehind}`,
  }
}

/** The fork's lock is not held, so this reads it in one transaction, and checks that it is still as it was `seen`. */
const decide = (
  seen: ThreadState,
  target: ThreadState,
  command: MergeBack,
  whereabouts: Whereabouts,
  files: MergedFiles | null,
): Query<Events, HeddleError> =>
  Effect.gen(function* () {
    const source = yield* requireThread(seen.id, "sourceThreadId")
    if (files !== null && source.sequence !== seen.sequence) return yield* busy(source, "sourceThreadId")
    const given = yield* givenBy(source, target)
    const news = yield* readNews(source, given.position)
    const report = renderReport(source.id, given, whereabouts, news)
    const tip = yield* pointAt(source.head?.runId ?? null)
    return yield* decideMerge(source, target, command, { tip, report, hasNews: news.length > 0, files })
  })

/** Writes to the target alone. With files, it moves the folder and opens the transfer, or does neither. */
export const mergeBack = (
  target: ThreadState,
  command: MergeBack,
  fingerprint: string,
): Effect.Effect<Committed, HeddleError, Database | Journal | Occupancy | Snapshots | Settings> =>
  Effect.gen(function* () {
    const { commandId } = command
    const { read } = yield* Database
    const { shared, homes } = yield* Settings
    const journal = yield* Journal
    const answer = (events: Events) =>
      journal.commit({ threadId: target.id, before: target, events, commandId, fingerprint })

    const source = yield* read(requireThread(command.sourceThreadId, "sourceThreadId"))
    const obstacle = obstacleToMerge(source, target, command)
    if (obstacle !== null) return yield* obstacle
    const withoutFiles = (whereabouts: Whereabouts) =>
      Effect.flatMap(read(decide(source, target, command, whereabouts, null)), answer)
    if (folderOf(shared, source) === folderOf(shared, target)) return yield* withoutFiles({ type: "shared" })
    if (command.files !== true) {
      const earlier = yield* read(lastMergedSnapshot(source, target))
      return yield* withoutFiles({ type: earlier === null ? "apart" : "merged_earlier" })
    }

    const fork = yield* captureFork(source, target)
    const folder = yield* prepareFolder(target)
    return yield* (yield* Occupancy).visit(target.id, folder, ({ neighbours, whileHeld }) =>
      Effect.gen(function* () {
        const site = { folder, neighbours, whileHeld }
        const plan = yield* planMerge(target, site, fork)
        const whereabouts = { type: "merged", paths: writtenBy(plan) } as const
        const files = { ...mergedFiles(source.id, fork, plan), ...(yield* identityOf(target)) }
        const outcome = yield* read(decide(source, target, command, whereabouts, files))
        if (plan.files.length === 0) return yield* answer(outcome)
        yield* homes.fill(target)
        return yield* carryOut(target, site, { commandId, fingerprint, checkpointId: null, plan, keep: [], outcome })
      }),
    )
  })
