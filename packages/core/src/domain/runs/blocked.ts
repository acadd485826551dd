import { type ItemBody, itemIdFor } from "@heddle/contracts"
import type { Events } from "../decision.ts"
import type { ThreadState } from "../thread.ts"
import type { OwedMerge } from "../transfers.ts"
import { addItems } from "./progress.ts"

/** What a turn's prompt held beside its message. */
export interface Enclosed {
  readonly itemIds: ReadonlyArray<string>
  readonly merges: ReadonlyArray<OwedMerge>
}

const undelivered = ({ sourceThreadId }: OwedMerge): ItemBody => ({
  type: "notice",
  code: "merge_blocked",
  text: `The report of the fork "${sourceThreadId}" went with this message, so the model did not get it either. Merge the fork again.`,
})

/**
 * A hook has refused the turn's prompt, so no model may ever get any part of it. A merge is not left pending,
 * since its report may be what the hook objects to, and would then fail every later message.
 */
export const decidePromptBlocked = ({ active }: ThreadState, runId: string, { itemIds, merges }: Enclosed): Events =>
  active?.runId === runId && active.kind === "turn"
    ? [
        ...[itemIdFor(runId, 0), ...itemIds].map(
          (itemId) => ({ type: "item.blocked", data: { runId, itemId } }) as const,
        ),
        ...merges.map(({ transferId }) => ({ type: "transfer.failed", data: { transferId, runId } }) as const),
        ...addItems(active, merges.map(undelivered)),
      ]
    : []
