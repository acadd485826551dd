import type { DomainEvent, EventOf, ItemBody, TransferType } from "@heddle/contracts"
import type { Events } from "./decision.ts"
import type { Point, ThreadState } from "./thread.ts"

export const transferIdFor = (threadId: string, ordinal: number): string => `${threadId}:transfer:${ordinal}`

/** An empty conversation has nothing to transfer. */
export const openTransfer = (transferId: string, type: TransferType, sourceThreadId: string, point: Point): Events =>
  point === null
    ? []
    : [
        {
          type: "transfer.opened",
          data: { transferId, type, sourceThreadId, sourceRunId: point.head.runId, sourceTokenUsage: point.tokenUsage },
        },
      ]

/** A merge as it was opened. */
export type OwedMerge = EventOf<"transfer.opened">["data"]

export const supersede = (transfers: ReadonlyArray<{ readonly transferId: string }>): Events =>
  transfers.map(({ transferId }) => ({ type: "transfer.superseded", data: { transferId } }))

/** Makes `owed` the pending merges. `transferCount` includes the transfers that the same commit opens earlier. */
export const replaceMerges = (thread: ThreadState, owed: ReadonlyArray<OwedMerge>, transferCount: number): Events => [
  ...supersede(
    thread.pendingMerges.filter((pending) => !owed.some((merge) => merge.transferId === pending.transferId)),
  ),
  ...owed
    .filter((merge) => !isPendingMerge(thread, merge))
    .map((merge, index): DomainEvent => {
      const transferId = transferIdFor(thread.id, transferCount + index + 1)
      return { type: "transfer.opened", data: { ...merge, transferId } }
    }),
]

export const isPendingMerge = (thread: ThreadState, { transferId }: OwedMerge): boolean =>
  thread.pendingMerges.some((pending) => pending.transferId === transferId)

export const consumeMerges = (runId: string, merges: ReadonlyArray<OwedMerge>): Events =>
  merges.map(({ transferId }) => ({
    type: "transfer.consumed",
    data: { transferId, runId, resolution: { strategy: "delta_context" } },
  }))

export const handoffOf = ({ sourceThreadId, report = "" }: OwedMerge): ItemBody => ({
  type: "handoff",
  text: report,
  mergedFrom: sourceThreadId,
})

/** Merges wait beside the one transfer that brings a fork its own history. */
export const transferOpened = (thread: ThreadState, data: EventOf<"transfer.opened">["data"]): ThreadState => {
  const { transferId, sourceThreadId, sourceRunId } = data
  const counted = { ...thread, transferCount: thread.transferCount + 1 }
  if (data.type !== "merge_back") return { ...counted, pendingTransferId: transferId }
  const merge = { transferId, sourceThreadId, sourceRunId, sequence: thread.sequence }
  return { ...counted, pendingMerges: [...thread.pendingMerges, merge] }
}

export const transferClosed = (thread: ThreadState, transferId: string): ThreadState => ({
  ...thread,
  pendingTransferId: thread.pendingTransferId === transferId ? null : thread.pendingTransferId,
  pendingMerges: thread.pendingMerges.filter((merge) => merge.transferId !== transferId),
})
