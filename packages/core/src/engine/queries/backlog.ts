/**
 * What the engine holds for the subscribers of its threads. One that stops reading costs memory twice:
 *
 * 1. Its backlog is the news that it has not taken. A backlog can be dropped, and its subscriber then gets a snapshot
 *    when it reads again.
 * 2. The chunk that it took last stays in memory until it asks for the next, and cannot be taken back.
 *
 * Both count against one bound. The more chunks are out, the sooner backlogs are dropped, and the smaller new chunks are.
 */
import type { KnownEvent } from "@heddle/contracts"
import * as Effect from "effect/Effect"
import type { Scope } from "effect/Scope"
import type { Commit, Transient } from "../../thread/Owner.ts"
import { makeSharedTexts } from "./sharedTexts.ts"

const MIB = 1024 * 1024

/** A subscriber that is further behind than this many events or unread frames gets a snapshot instead. */
export const MAX_BACKLOG = 1000

/** The same, for about this many bytes. It is also the size of the largest chunk. */
const MAX_BACKLOG_BYTES = 4 * MIB

/** The bound on all backlogs and chunks together. A commit that several backlogs hold is in memory once, and counts once. */
const MAX_BYTES_OF_ALL = 16 * MIB

/** What is left to the backlogs together, and to each new chunk, however much is out. Those who read must be able to go on. */
const LEAST_BYTES_OF_BACKLOGS = MAX_BACKLOG_BYTES
const LEAST_CHUNK_BYTES = MIB / 4

export type LiveFrame = Transient | { readonly type: "event"; readonly event: KnownEvent }

/** What a value costs besides its characters. */
const OVERHEAD = 8

export const sizeOf = (value: unknown): number => {
  if (typeof value === "string") return OVERHEAD + value.length
  if (typeof value !== "object" || value === null) return OVERHEAD
  return Object.values(value).reduce((size: number, field) => size + sizeOf(field), OVERHEAD)
}

/** The frames of one commit, delta or status. */
interface Entry {
  readonly frames: ReadonlyArray<LiveFrame>
  readonly bytes: number
  /** How many backlogs hold it. */
  holders: number
}

const entryOf = (news: Commit | Transient): Entry => {
  if (news.type === "delta") return { frames: [news], bytes: OVERHEAD + news.text.length, holders: 0 }
  const frames = news.type === "commit" ? news.events.map((event) => ({ type: "event" as const, event })) : [news]
  return { frames, bytes: sizeOf(frames), holders: 0 }
}

/** An import publishes only its last events. */
const hasGap = (news: Commit | Transient): boolean =>
  news.type === "commit" && news.events.length < news.thread.sequence - (news.before?.sequence ?? 0)

/** How large a subscriber's next chunk may be. */
export interface Allowance {
  readonly room: () => number
  /** Counts the chunk that the subscriber has now, in place of its last. */
  readonly charge: (bytes: number) => void
}

/** The frames that a subscriber has not read yet. */
export interface Backlog extends Allowance {
  readonly add: (news: Commit | Transient) => void
  /** For a subscriber that is being sent the present status, which outdates them. */
  readonly dropStatuses: () => void
  /** Charges a chunk that was read from the store, and has it share its long texts with the others. */
  readonly chargeFor: (chunk: unknown) => void
  /** The size of the chunk that the subscriber has now. */
  readonly charged: () => number
  readonly isEmpty: () => boolean
  /** Gives the oldest frames, as many as there is room for, and charges them. Null means that it had overflowed. */
  readonly take: () => ReadonlyArray<LiveFrame> | null
}

/** Opens a subscriber's backlog, for the life of the scope. */
export type OpenBacklog = Effect.Effect<Backlog, never, Scope>

/** A backlog, as the bound on all of them sees it. */
interface Member {
  readonly waitingSince: () => number
  readonly isEmpty: () => boolean
  readonly overflow: () => void
}

/** The backlogs of one engine, which share its bounds. */
export const makeBacklogs = (): OpenBacklog => {
  const commits = new WeakMap<Commit, Entry>()
  const all = new Set<Member>()
  const shareTexts = makeSharedTexts()
  let bytesOfBacklogs = 0
  let bytesOfChunks = 0
  /** Counts news, and so tells which backlog has waited longest. */
  let now = 0

  const sharedEntryOf = (commit: Commit): Entry => {
    const entry = commits.get(commit) ?? entryOf(commit)
    commits.set(commit, entry)
    return entry
  }

  /** Those that have waited longest go first, so that subscribers who read are the last to lose anything. */
  const makeRoom = (): void => {
    const most = Math.max(LEAST_BYTES_OF_BACKLOGS, MAX_BYTES_OF_ALL - bytesOfChunks)
    if (bytesOfBacklogs <= most) return
    for (const backlog of [...all].sort((a, b) => a.waitingSince() - b.waitingSince())) {
      if (bytesOfBacklogs <= most) return
      if (!backlog.isEmpty()) backlog.overflow()
    }
  }

  const open = () => {
    let entries: Array<Entry> = []
    let overflowed = false
    let frameCount = 0
    let bytes = 0
    let chunkBytes = 0
    let waitingSince = 0
    let releaseTexts = (): void => {}

    const hold = (entry: Entry): void => {
      entries.push(entry)
      if (entry.holders++ === 0) bytesOfBacklogs += entry.bytes
      frameCount += entry.frames.length
      bytes += entry.bytes
    }
    const release = (entry: Entry): void => {
      if (--entry.holders === 0) bytesOfBacklogs -= entry.bytes
      frameCount -= entry.frames.length
      bytes -= entry.bytes
    }
    const overflow = (): void => {
      overflowed = true
      entries.splice(0).forEach(release)
    }

    /** Deltas are joined, so that a fast reply does not count as a long backlog. */
    const joined = (news: Transient): Transient => {
      const last = entries.at(-1)?.frames[0]
      if (news.type !== "delta" || last?.type !== "delta" || last.itemId !== news.itemId) return news
      entries.splice(-1).forEach(release)
      return { ...last, text: last.text + news.text }
    }

    const room = () =>
      Math.min(MAX_BACKLOG_BYTES, Math.max(LEAST_CHUNK_BYTES, MAX_BYTES_OF_ALL - bytesOfChunks + chunkBytes))
    const charge = (size: number): void => {
      releaseTexts()
      bytesOfChunks += size - chunkBytes
      chunkBytes = size
    }

    const backlog: Backlog = {
      room,
      charge,
      charged: () => chunkBytes,
      chargeFor: (chunk) => {
        charge(sizeOf(chunk))
        releaseTexts = shareTexts(chunk)
      },
      add: (news) => {
        if (entries.length === 0) waitingSince = now++
        // Both bounds are judged before adding, so that one large commit still reaches the subscribers that keep up.
        if (news.type !== "commit" || sharedEntryOf(news).holders === 0) makeRoom()
        if (overflowed || hasGap(news) || frameCount >= MAX_BACKLOG || bytes > MAX_BACKLOG_BYTES) overflow()
        else hold(news.type === "commit" ? sharedEntryOf(news) : entryOf(joined(news)))
      },
      dropStatuses: () => {
        const isStatus = ({ frames }: Entry) => frames[0]?.type === "status"
        entries.filter(isStatus).forEach(release)
        entries = entries.filter((entry) => !isStatus(entry))
      },
      isEmpty: () => entries.length === 0,
      take: () => {
        if (overflowed) {
          overflowed = false
          return null
        }
        const most = room()
        const frames: Array<LiveFrame> = []
        let size = 0
        let count = 0
        for (const entry of entries) {
          if (count > 0 && size + entry.bytes > most) break
          for (const frame of entry.frames) frames.push(frame)
          size += entry.bytes
          count += 1
          release(entry)
        }
        entries = entries.slice(count)
        charge(size)
        return frames
      },
    }

    const member = { waitingSince: () => waitingSince, isEmpty: backlog.isEmpty, overflow }
    all.add(member)
    const close = (): void => {
      overflow()
      charge(0)
      all.delete(member)
    }
    return { backlog, close }
  }

  return Effect.map(
    Effect.acquireRelease(Effect.sync(open), ({ close }) => Effect.sync(close)),
    ({ backlog }) => backlog,
  )
}
