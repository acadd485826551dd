import type { ShellRow, VisibleItem } from "@heddle/contracts"
import { checkPageSize, PAGE_SIZE, pagesOf, type ThreadSource } from "./pages.ts"
import { type Following, type LiveStatus, type LiveStore, makeStore } from "./store.ts"
import {
  emptyView,
  firstItemOf,
  itemsOf,
  type ThreadView,
  withChanges,
  withDelta,
  withSnapshot,
  withStatus,
} from "./view.ts"

export interface LiveThreadState extends ThreadView, LiveStatus {
  /** `settled` and then `streaming`. The two are joined when this is first read. */
  readonly items: ReadonlyArray<VisibleItem>
  readonly hasOlderItems: boolean
  readonly hasOlderRuns: boolean
}

export interface LiveThread extends LiveStore<LiveThreadState> {
  /** Adds up to `limit` earlier rows, 50 by default. A failure rejects, and leaves the store as it was. */
  readonly loadOlderItems: (limit?: number) => Promise<void>
  readonly loadOlderRuns: (limit?: number) => Promise<void>
}

/** Joins only on demand, and only once for the same rows. */
const joined = new WeakMap<object, { readonly settled: object; readonly items: ReadonlyArray<VisibleItem> }>()

const present = (view: ThreadView, status: LiveStatus): LiveThreadState => ({
  ...view,
  ...status,
  hasOlderItems: (firstItemOf(view)?.position ?? 0) > 0,
  hasOlderRuns: (view.runs[0]?.ordinal ?? 1) > 1,
  get items() {
    if (view.streaming.length === 0) return view.settled
    const known = joined.get(view.streaming)
    if (known?.settled === view.settled) return known.items
    const items = itemsOf(view)
    joined.set(view.streaming, { settled: view.settled, items })
    return items
  },
})

/** A thread as a UI shows it. Making one starts nothing, so it is safe to do while rendering. */
export const liveThread = (source: ThreadSource, threadId: string): LiveThread => {
  let lastTurn: Promise<unknown> = Promise.resolve()
  /** Pages and snapshots both decide where the held rows begin, so they take turns. */
  const inTurn = (work: () => Promise<void>): Promise<void> => {
    const turn = lastTurn.then(work)
    lastTurn = Promise.allSettled([turn])
    return turn
  }

  /** A server that comes back on another data folder may have another thread of this id, with sequences of its own. */
  const isNamesake = ({ createdAt }: ShellRow): boolean => (get().thread?.createdAt ?? createdAt) !== createdAt
  let resumes = true
  /** After a restore from a backup, the ids and sequences of the rows that are held can stand for others. */
  let epoch: string | undefined

  const follow = async ({ signal, caughtUp }: Following): Promise<void> => {
    const { extend } = pagesOf(source, threadId, { signal })
    const input = { threadId, changes: true, afterSequence: resumes ? get().thread?.sequence : undefined }
    for await (const frame of source.thread.subscribe(epoch === undefined ? input : { ...input, epoch }, { signal })) {
      if (signal.aborted) return
      if (frame.type === "changes" && isNamesake(frame.thread)) {
        resumes = false
        return restart()
      }
      if (frame.type === "delta") set(withDelta(get(), frame))
      else if (frame.type === "changes") set(withChanges(get(), frame))
      else if (frame.type === "status") set(withStatus(get(), frame))
      else if (frame.type === "synchronized") caughtUp()
      else if (frame.type === "snapshot") {
        await inTurn(async () => {
          const extended = await extend(isNamesake(frame.thread) || frame.epoch !== epoch ? emptyView : get(), frame)
          if (signal.aborted) return
          resumes = true
          epoch = frame.epoch
          set(withSnapshot(get(), extended))
        })
      }
    }
  }

  const { store, get, set, restart } = makeStore<ThreadView, LiveThreadState>({ initial: emptyView, present, follow })
  const { itemsBefore, runsBefore } = pagesOf(source, threadId)

  return {
    ...store,
    loadOlderItems: (limit = PAGE_SIZE) =>
      inTurn(async () => {
        checkPageSize(limit)
        const older = await itemsBefore(firstItemOf(get()), limit)
        if (older.length > 0) set({ ...get(), settled: [...older, ...get().settled] })
      }),
    loadOlderRuns: (limit = PAGE_SIZE) =>
      inTurn(async () => {
        checkPageSize(limit)
        const older = await runsBefore(get().runs[0], limit)
        if (older.length > 0) set({ ...get(), runs: [...older, ...get().runs] })
      }),
  }
}
