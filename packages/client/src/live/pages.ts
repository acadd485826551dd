import type { Run, VisibleItem } from "@heddle/contracts"
import type { CallOptions, Methods } from "../methods.ts"
import { type FrameOf, firstItemOf, type ThreadView } from "./view.ts"

export interface ThreadSource {
  readonly thread: Pick<Methods["thread"], "subscribe" | "items" | "runs">
}

/** A snapshot that has moved further than this past the held rows replaces them. */
const MAX_BRIDGE = 1000

/** Reads what lies before the rows that are held. */
export const pagesOf = ({ thread }: ThreadSource, threadId: string, options: CallOptions = {}) => {
  /** None if a rollback has taken `first` off the path. Its snapshot is then on the way. */
  const itemsBefore = async (first: VisibleItem | undefined, limit: number): Promise<ReadonlyArray<VisibleItem>> => {
    if (first === undefined || first.position === 0) return []
    const { items } = await thread.items({ threadId, before: first.position + 1, limit: limit + 1 }, options)
    const last = items.at(-1)
    return last?.item.id === first.item.id && last.position === first.position ? items.slice(0, -1) : []
  }

  const runsBefore = async (first: Run | undefined, limit: number): Promise<ReadonlyArray<Run>> =>
    first === undefined || first.ordinal === 1
      ? []
      : (await thread.runs({ threadId, before: first.ordinal, limit }, options)).runs

  const heldItems = async (view: ThreadView, first: VisibleItem | undefined): Promise<ReadonlyArray<VisibleItem>> => {
    const start = firstItemOf(view)?.position
    if (start === undefined || first === undefined || first.position <= start) return []
    const count = first.position - start
    // Paths are branches of one tree: two that share a row share all before it.
    if (view.settled[count]?.item.id === first.item.id) return view.settled.slice(0, count)
    return count > view.settled.length + MAX_BRIDGE ? [] : itemsBefore(first, count)
  }

  /** They are read again, since a rollback changes the status of any run. */
  const heldRuns = async ({ runs }: ThreadView, first: Run | undefined): Promise<ReadonlyArray<Run>> => {
    const count = first === undefined ? 0 : first.ordinal - (runs[0]?.ordinal ?? first.ordinal)
    return count <= 0 || count > runs.length + MAX_BRIDGE ? [] : runsBefore(first, count)
  }

  /** A snapshot has no room for a queue of large messages, so earlier runs are read until all that wait are held. */
  const earlierRuns = async (view: ThreadView, { thread, runs }: FrameOf<"snapshot">): Promise<ReadonlyArray<Run>> => {
    const unsettled = thread.queuedRunCount + (thread.activeRunId === null ? 0 : 1)
    // A run may have ended since the snapshot. Its change is then on the way.
    const wasUnsettled = ({ endedAt }: Run) => endedAt === null || endedAt > thread.updatedAt
    let earlier = await heldRuns(view, runs[0])
    while ([...earlier, ...runs].filter(wasUnsettled).length < unsettled) {
      const page = await runsBefore(earlier[0] ?? runs[0], PAGE_SIZE)
      if (page.length === 0) break
      earlier = [...page, ...earlier]
    }
    return earlier
  }

  /** Extends a snapshot back to the oldest rows that were held, so that a reader keeps their place. */
  const extend = async (view: ThreadView, snapshot: FrameOf<"snapshot">): Promise<FrameOf<"snapshot">> => {
    const [items, runs] = await Promise.allSettled([heldItems(view, snapshot.items[0]), earlierRuns(view, snapshot)])
    // A read fails if the app is suspended meanwhile. The snapshot is right without it, and can be paged again.
    return {
      ...snapshot,
      items: items.status === "fulfilled" ? [...items.value, ...snapshot.items] : snapshot.items,
      runs: runs.status === "fulfilled" ? [...runs.value, ...snapshot.runs] : snapshot.runs,
    }
  }

  return { itemsBefore, runsBefore, extend }
}

export const PAGE_SIZE = 50

export const checkPageSize = (limit: number): void => {
  if (!Number.isInteger(limit) || limit < 1)
    throw new RangeError(`limit: expected a whole number from 1, got ${limit}.`)
}
