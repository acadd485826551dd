import type { StorageFailed, ThreadNotFound, VisibleItem } from "@heddle/contracts"
import * as Effect from "effect/Effect"
import type { ThreadState } from "../../domain/thread.ts"
import { itemsAsOf, type LiveText, type Span, visibleItems } from "../../projection/items.ts"
import type { RequestRow } from "../../projection/tables.ts"
import { Database, type Query } from "../../store/Database.ts"
import { inSlices } from "../../store/slices.ts"
import { requireThread } from "../../store/views/threads.ts"
import { readPath } from "../../store/views/tree.ts"

/**
 * A thread at one sequence. A long answer is read in many transactions and still shows this one state:
 *
 * 1. The head fixes the path, and a run that has ended never changes.
 * 2. An item or a request that was open is put back as it was.
 * 3. Whatever else may change is read in the transaction that read the thread.
 * 4. A delete erases rows, so it fails the read.
 */
export interface Moment {
  readonly thread: ThreadState
  readonly liveText: LiveText
}

export type Sliced<A> = Effect.Effect<A, ThreadNotFound | StorageFailed, Database>

export const momentOf = (thread: ThreadState, liveText: LiveText): Moment => {
  const texts = new Map(thread.active?.openItems.map(({ itemId }) => [itemId, liveText(itemId)]))
  return { thread, liveText: (itemId) => texts.get(itemId) }
}

/** One transaction after the first. */
export const readLater = <A>({ id }: ThreadState, query: Query<A>): Sliced<A> =>
  Effect.flatMap(Database, ({ read }) => read(Effect.zipRight(requireThread(id), query)))

/** The lowest ordinal of a run that has not ended, or else the next one. */
export const firstUnsettledRun = ({ queue, active, runCount }: ThreadState): number =>
  queue.reduce((first, { ordinal }) => Math.min(first, ordinal), active?.ordinal ?? runCount + 1)

export const requestAsOf = ({ active }: ThreadState, row: RequestRow): RequestRow =>
  active?.pendingRequests.some(({ requestId }) => requestId === row.id)
    ? { ...row, status: "pending", response: null }
    : row

export const readVisibleItems = ({ thread, liveText }: Moment, span: Span): Sliced<ReadonlyArray<VisibleItem>> =>
  inSlices(span, (slice) =>
    Effect.map(readLater(thread, readPath(thread.head?.runId ?? null, slice)), (path) => {
      const asItWas = path.map((run) => itemsAsOf(thread, run))
      return visibleItems(thread, asItWas, slice, liveText)
    }),
  )
