import type { TransferType } from "@heddle/contracts"
import type { Events } from "./decision.ts"
import type { Point } from "./point.ts"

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
