import { type Item, type ItemBody, itemIdFor } from "@heddle/contracts"
import * as Effect from "effect/Effect"
import type { ActiveRun, ThreadState } from "../domain/thread.ts"
import type { OwedMerge } from "../domain/transfers.ts"
import type { Prompt } from "../provider/port.ts"
import type { Query } from "../store/Database.ts"
import { readOpenedMerge } from "../store/views/merges.ts"
import { requireRun } from "../store/views/tree.ts"
import { fitReport } from "./fitReport.ts"

/** The merges that go with a run: those that were pending when it started, if it is a turn. They share `budget`. */
export const mergesFor = (thread: ThreadState, run: ActiveRun, budget: number): Query<ReadonlyArray<OwedMerge>> =>
  Effect.forEach(run.kind === "turn" ? thread.pendingMerges : [], ({ sequence }) =>
    Effect.map(readOpenedMerge(thread.id, sequence), (merge) => ({
      ...merge,
      report: fitReport(merge.report ?? "", budget / thread.pendingMerges.length),
    })),
  )

/** The newest run at or above this one that is no merge. A provider's history has no place for those. */
export const skipMergeRuns = (runId: string | null): Query<string | null> =>
  runId === null
    ? Effect.succeed(null)
    : Effect.flatMap(requireRun(runId), (run) =>
        run.kind === "merge" ? skipMergeRuns(run.parent_id) : Effect.succeed(runId),
      )

/** What the model gets just before a turn's message: a merged fork's report, or what a rollback left alone. */
export const reportOf = (item: Item | ItemBody): ReadonlyArray<string> =>
  item.type === "handoff" && (item.mergedFrom !== undefined || item.leftAlone !== undefined) ? [item.text] : []

/** Puts what the items merged in before the user's words. */
export const afterMerges = (items: ReadonlyArray<Item | ItemBody>, prompt: Prompt): Prompt => ({
  ...prompt,
  text: [...items.flatMap(reportOf), prompt.text].filter((text) => text !== "").join("\n\n"),
})

/** For a fold over history. It gives each message's prompt with the merges among the items that its turn consumed. */
export const withMerges = (items: ReadonlyArray<Item>): ((messageId: string, prompt: Prompt) => Prompt) => {
  const merges = items.filter((item) => reportOf(item).length > 0)
  if (merges.length === 0) return (_, prompt) => prompt
  return (messageId, prompt) =>
    afterMerges(
      merges.filter(({ runId }) => runId !== null && itemIdFor(runId, 0) === messageId),
      prompt,
    )
}
