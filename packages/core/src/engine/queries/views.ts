import { type KnownEvent, parseRunId, type Run, type VisibleItem } from "@heddle/contracts"
import * as Effect from "effect/Effect"
import { type ThreadState, visibleRowCount } from "../../domain/thread.ts"
import { type LiveText, positionOfItem } from "../../projection/items.ts"
import type { Query } from "../../store/Database.ts"
import { requireRun } from "../../store/tree.ts"
import { firstUnsettledRun } from "./moment.ts"
import { DEFAULT_PAGE, itemsPage, runsPage } from "./pages.ts"

export interface Rows {
  readonly items: ReadonlyArray<VisibleItem>
  readonly runs: ReadonlyArray<Run>
}

export const newestRows = (thread: ThreadState, liveText: LiveText): Query<Rows> =>
  Effect.all({ items: itemsPage(thread, {}, liveText), runs: runsPage(thread, {}) })

/** The newest rows, and back to the oldest that has not ended. So only a move of the head changes an earlier page. */
export const unsettledRows = (thread: ThreadState, liveText: LiveText): Query<Rows> => {
  const firstOpen = thread.active?.openItems[0]?.position ?? Number.POSITIVE_INFINITY
  return Effect.all({
    items: itemsPage(thread, { limit: Math.max(DEFAULT_PAGE, visibleRowCount(thread) - firstOpen) }, liveText),
    runs: runsPage(thread, { limit: Math.max(DEFAULT_PAGE, thread.runCount + 1 - firstUnsettledRun(thread)) }),
  })
}

/** These add a row at the end, or change no more than the thread, its requests and the run and item that they name. */
const contained: ReadonlySet<KnownEvent["type"]> = new Set([
  "thread.updated",
  "thread.archived",
  "thread.unarchived",
  "run.queued",
  "run.cancelled",
  "run.steered",
  "steer.sent",
  "steer.blocked",
  "run.started",
  "run.baselined",
  "run.attached",
  "run.interrupt_requested",
  "usage.recorded",
  "run.ended",
  "run.over_budget",
  "queue.paused",
  "queue.resumed",
  "item.added",
  "item.finished",
  "item.blocked",
  "item.withdrawn",
  "request.opened",
  "request.resolved",
  "request.expired",
  "provider_thread.opened",
  "transfer.opened",
  "transfer.consumed",
  "transfer.failed",
  "transfer.superseded",
  "restore.started",
  "restore.rescued",
  "restore.reverted",
  "restore.abandoned",
  "restore.finished",
  "files.moved",
])

const ascending = (numbers: ReadonlyArray<number>): ReadonlyArray<number> => [...new Set(numbers)].sort((a, b) => a - b)

/**
 * The rows that the thread's last events changed, and its open items with their text so far.
 * Null if any row may have changed: after a rollback, and after any type of event that is not listed above.
 */
export const changedRows = (
  thread: ThreadState,
  events: ReadonlyArray<KnownEvent>,
  liveText: LiveText,
): Query<Rows | null> =>
  Effect.gen(function* () {
    if (!events.every(({ type }) => contained.has(type))) return null

    // A compaction starts without a row. Counting one for it only sends a row again.
    const added = events.filter(({ type }) => type === "item.added" || type === "run.started").length
    const tail = added === 0 ? [] : yield* itemsPage(thread, { limit: added }, liveText)
    const inTail = new Set(tail.map(({ item }) => item.id))

    const positions = (thread.active?.openItems ?? []).flatMap((open) => (inTail.has(open.itemId) ? [] : open.position))
    for (const event of events) {
      if (event.type === "item.added" || !("itemId" in event.data) || inTail.has(event.data.itemId)) continue
      positions.push(positionOfItem(yield* requireRun(event.data.runId), event.data.itemId))
    }
    const ordinals = events.flatMap(({ data }) => ("runId" in data ? (parseRunId(data.runId)?.ordinal ?? []) : []))

    const only = (index: number) => ({ limit: 1, before: index + 1 })
    const items = yield* Effect.forEach(ascending(positions), (at) => itemsPage(thread, only(at), liveText))
    const runs = yield* Effect.forEach(ascending(ordinals), (at) => runsPage(thread, only(at)))
    return { items: [...items.flat(), ...tail], runs: runs.flat() }
  })
