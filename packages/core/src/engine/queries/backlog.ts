import type { KnownEvent } from "@heddle/contracts"
import type { Commit, Transient } from "../../thread/Owner.ts"

/** A subscriber that is further behind than this many events or unread frames gets a snapshot instead. */
export const MAX_BACKLOG = 1000

/** The same, for about this many bytes. */
export const MAX_BACKLOG_BYTES = 4 * 1024 * 1024

export type LiveFrame = Transient | { readonly type: "event"; readonly event: KnownEvent }

/** What a value costs besides its characters. */
const OVERHEAD = 8

const sizeOf = (value: unknown): number => {
  if (typeof value === "string") return OVERHEAD + value.length
  if (typeof value !== "object" || value === null) return OVERHEAD
  return Object.values(value).reduce((size: number, field) => size + sizeOf(field), OVERHEAD)
}

/** The frames that a subscriber has not read yet. */
export interface Backlog {
  readonly add: (news: Commit | Transient) => void
  /** For a subscriber that is being sent the present status, which outdates them. */
  readonly dropStatuses: () => void
  readonly isEmpty: () => boolean
  /** Empties it. Null means that it had overflowed. */
  readonly take: () => ReadonlyArray<LiveFrame> | null
}

export const makeBacklog = (): Backlog => {
  let frames: Array<LiveFrame> | null = []
  let bytes = 0

  return {
    add: (news) => {
      // An import publishes only its last events.
      if (news.type === "commit" && news.events.length < news.thread.sequence - (news.before?.sequence ?? 0))
        frames = null
      // Judged before adding, so that one large commit still reaches a subscriber that keeps up.
      if (frames === null || frames.length >= MAX_BACKLOG || bytes > MAX_BACKLOG_BYTES) {
        frames = null
        return
      }
      bytes += sizeOf(news.type === "commit" ? news.events : news)
      const last = frames.at(-1)
      if (news.type === "commit") for (const event of news.events) frames.push({ type: "event", event })
      // Deltas are joined, so that a fast reply does not count as a long backlog.
      else if (news.type === "delta" && last?.type === "delta" && last.itemId === news.itemId) {
        frames[frames.length - 1] = { ...last, text: last.text + news.text }
      } else frames.push(news)
    },
    dropStatuses: () => {
      frames = frames?.filter(({ type }) => type !== "status") ?? null
    },
    isEmpty: () => frames?.length === 0,
    take: () => {
      const taken = frames
      frames = []
      bytes = 0
      return taken
    },
  }
}
