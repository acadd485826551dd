import type { HeddleError, Input, KnownEvent, ThreadFrame } from "@heddle/contracts"
import * as Effect from "effect/Effect"
import * as Stream from "effect/Stream"
import type { ThreadState } from "../../domain/thread.ts"
import type { LiveText } from "../../projection/items.ts"
import { requestOf, shellRowOf } from "../../projection/thread.ts"
import { Database, type Query } from "../../store/Database.ts"
import { readEvents } from "../../store/log.ts"
import { readPendingRequests, requireThread, threadNotFound } from "../../store/threads.ts"
import { folderOf } from "../../workspace/folders.ts"
import { Feed, type Transient } from "../Feed.ts"
import { Settings } from "../Settings.ts"
import { makeBell } from "./bell.ts"
import { itemsPage, runsPage } from "./pages.ts"

/** A subscriber that is further behind than this many events or unread frames gets a snapshot instead. */
export const MAX_BACKLOG = 1000

type LiveFrame = Transient | { readonly type: "event"; readonly event: KnownEvent }

/** What a subscriber has been sent. Anything that it has already is held back, so nothing repeats. */
interface Sent {
  sequence: number
  /** The length of the text of each open item. */
  readonly textLength: Map<string, number>
}

const unsent = (sent: Sent, frame: LiveFrame): ReadonlyArray<ThreadFrame> => {
  if (frame.type === "status") return [frame]
  if (frame.type === "event") {
    const { event } = frame
    if (event.sequence <= sent.sequence) return []
    sent.sequence = event.sequence
    if (event.type === "item.added" && event.data.status === "running") sent.textLength.set(event.data.itemId, 0)
    if (event.type === "item.finished") sent.textLength.delete(event.data.itemId)
    return [frame]
  }
  const offset = sent.textLength.get(frame.itemId)
  const end = frame.offset + frame.text.length
  if (offset === undefined || end <= offset) return []
  sent.textLength.set(frame.itemId, end)
  return [{ ...frame, offset, text: frame.text.slice(offset - frame.offset) }]
}

/** Joins a delta to the one before it, so that a fast reply does not count as a long backlog. */
const append = (backlog: Array<LiveFrame>, frame: LiveFrame): void => {
  const last = backlog.at(-1)
  if (frame.type === "delta" && last?.type === "delta" && last.itemId === frame.itemId) {
    backlog[backlog.length - 1] = { ...last, text: last.text + frame.text }
  } else backlog.push(frame)
}

const snapshotOf = (thread: ThreadState, folder: string, liveText: LiveText): Query<ReadonlyArray<ThreadFrame>> =>
  Effect.gen(function* () {
    const items = yield* itemsPage(thread, {}, liveText)
    const runs = yield* runsPage(thread, {})
    const requests = (yield* readPendingRequests(thread.id)).map(requestOf)
    return [{ type: "snapshot", sequence: thread.sequence, thread: shellRowOf(thread, folder), items, runs, requests }]
  })

/** The missed events, then what has streamed so far into each open item. */
const missedSince = (
  thread: ThreadState,
  sequence: number,
  texts: ReadonlyMap<string, string>,
): Query<ReadonlyArray<ThreadFrame>> =>
  Effect.map(readEvents(thread.id, sequence, MAX_BACKLOG), (events) => [
    ...events.map((event): ThreadFrame => ({ type: "event", event })),
    ...[...texts]
      .filter(([, text]) => text !== "")
      .map(([itemId, text]): ThreadFrame => ({ type: "delta", itemId, offset: 0, text })),
  ])

export const subscribeToThread = ({
  threadId,
  afterSequence,
}: Input<"thread.subscribe">): Stream.Stream<ThreadFrame, HeddleError, Database | Feed | Settings> =>
  Effect.gen(function* () {
    const { read } = yield* Database
    const { data } = yield* Settings
    const feed = yield* Feed
    const bell = yield* makeBell
    let sent: Sent = { sequence: 0, textLength: new Map() }
    /** Null once it has overflowed. */
    let backlog: Array<LiveFrame> | null = []

    yield* feed.onThread(threadId, (news) => {
      if (backlog === null) return
      if (news.type === "commit") for (const event of news.events) backlog.push({ type: "event", event })
      else append(backlog, news)
      if (backlog.length > MAX_BACKLOG) backlog = null
      bell.ring()
    })

    const catchUp = (after: number | undefined): Effect.Effect<ReadonlyArray<ThreadFrame>, HeddleError> =>
      Effect.gen(function* () {
        const thread = yield* requireThread(threadId)
        const texts = new Map(thread.active?.openItems.map(({ itemId }) => [itemId, feed.liveText(itemId) ?? ""]))
        sent = {
          sequence: thread.sequence,
          textLength: new Map([...texts].map(([itemId, text]) => [itemId, text.length])),
        }
        const canResume = after !== undefined && after <= thread.sequence && thread.sequence - after <= MAX_BACKLOG
        const frames = canResume
          ? yield* missedSince(thread, after, texts)
          : yield* snapshotOf(thread, folderOf(data, thread), (itemId) => texts.get(itemId))
        return [...frames, { type: "synchronized", sequence: thread.sequence } as const]
      }).pipe(read)

    const takeLive = Effect.flatMap(bell.await, () => {
      const frames = backlog
      backlog = []
      return frames === null ? catchUp(undefined) : Effect.succeed(frames.flatMap((frame) => unsent(sent, frame)))
    })
    const live = Stream.flattenIterables(Stream.repeatEffect(takeLive)).pipe(
      Stream.takeUntil((frame) => frame.type === "event" && frame.event.type === "thread.deleted"),
      Stream.concat(Stream.failSync(() => threadNotFound(threadId))),
    )
    return Stream.concat(Stream.fromIterable(yield* catchUp(afterSequence)), live)
  }).pipe(Stream.unwrapScoped)
