import { describe, expect, it } from "@effect/vitest"
import type { ThreadFrame } from "@heddle/contracts"
import { drain } from "@heddle/testkit"
import * as Chunk from "effect/Chunk"
import * as Effect from "effect/Effect"
import * as Fiber from "effect/Fiber"
import * as Stream from "effect/Stream"
import { MAX_BACKLOG } from "../../src/engine/queries/backlog.ts"
import { select, storeOf } from "../store/access.ts"
import { reply, startWorld, type World } from "./world.ts"

const labelOf = (frame: ThreadFrame): string => {
  if (frame.type === "delta") return `${frame.offset}:${frame.text}`
  return frame.type === "event" ? frame.event.type : frame.type
}

/** A subscriber that reads only when it is told to, and then up to the frame with a label. */
const subscribe = (heddle: World, afterSequence?: number) =>
  Effect.map(
    Stream.toPull(heddle.api["thread.subscribe"]({ threadId: "source", afterSequence })),
    (pull) => (last: string) =>
      Effect.gen(function* () {
        const frames: Array<ThreadFrame> = []
        while (!frames.some((frame) => labelOf(frame) === last)) frames.push(...Chunk.toArray(yield* pull))
        return frames
      }),
  )

const midReply = Effect.gen(function* () {
  const heddle = yield* startWorld()
  const thread = yield* heddle.thread()
  const turn = yield* heddle.begin(thread, "alpha")
  yield* turn.channel.start("reply", reply(""))
  yield* turn.channel.delta("reply", "One")
  return { heddle, thread, turn, channel: turn.channel, sequence: (yield* thread.get).thread.sequence }
})

describe("a subscription", () => {
  it.scoped("begins with a snapshot that holds the text so far, and goes on from there", () =>
    Effect.gen(function* () {
      const { heddle, turn, channel, sequence } = yield* midReply
      const readTo = yield* subscribe(heddle)

      expect(yield* readTo("synchronized")).toMatchObject([
        { type: "snapshot", sequence, items: [{}, { item: { text: "One", status: "running" } }], runs: [{}] },
        { type: "synchronized", sequence },
      ])
      yield* channel.delta("reply", " two")
      yield* channel.activity({ status: "retrying", message: "Overloaded" })
      yield* Effect.zipRight(channel.finish("reply", reply("One two")), turn.complete)
      expect((yield* readTo("run.ended")).map(labelOf)).toEqual(["3: two", "status", "item.finished", "run.ended"])
    }),
  )

  it.scoped("resumes in mid-reply with the missed events and the text from its start", () =>
    Effect.gen(function* () {
      const { heddle, thread, channel, sequence } = yield* midReply
      yield* channel.delta("reply", " two")
      yield* thread.post("beta")
      const readTo = yield* subscribe(heddle, sequence)

      expect((yield* readTo("synchronized")).map(labelOf)).toEqual(["run.queued", "0:One two", "synchronized"])
      yield* channel.delta("reply", " three")
      expect((yield* readTo("7: three")).map(labelOf)).toEqual(["7: three"])
    }),
  )

  it.scoped("tells one that joins or resumes of a retry, until the run gives output or ends", () =>
    Effect.gen(function* () {
      const { heddle, thread, turn, channel, sequence } = yield* midReply
      const greeting = (after?: number) =>
        Effect.flatMap(subscribe(heddle, after), (readTo) => readTo("synchronized")).pipe(
          Effect.map((frames) => frames.map((frame) => frame.message ?? labelOf(frame))),
        )
      yield* channel.activity({ status: "retrying", message: "First" })
      yield* channel.activity({ status: "retrying", message: "Second" })
      yield* thread.post("beta")
      expect(yield* greeting()).toEqual(["snapshot", "Second", "synchronized"])
      expect(yield* greeting(sequence)).toEqual(["run.queued", "0:One", "Second", "synchronized"])

      yield* channel.delta("reply", " two")
      expect(yield* greeting()).toEqual(["snapshot", "synchronized"])
      yield* channel.finish("reply", reply("One two"))
      yield* channel.activity({ status: "retrying", message: "Third" })
      const readTo = yield* subscribe(heddle)
      yield* readTo("synchronized")
      yield* Effect.zipRight(turn.complete, readTo("run.ended"))
      expect(yield* greeting()).toEqual(["snapshot", "synchronized"])
    }),
  )

  it.scoped("has no gap or repeat, at whatever moment of a reply it joins", () =>
    Effect.gen(function* () {
      const { heddle, thread, turn, channel, sequence } = yield* midReply
      const untilEnd = heddle.api["thread.subscribe"]({ threadId: thread.id, afterSequence: sequence }).pipe(
        Stream.takeUntil((frame) => labelOf(frame) === "run.ended"),
        Stream.runCollect,
      )
      const subscribers = []
      let whole = "One"
      for (let step = 0; step < 40; step++) {
        subscribers.push(yield* Effect.fork(untilEnd))
        yield* channel.delta("reply", ` ${step}`)
        whole += ` ${step}`
        yield* step % 4 === 0 ? channel.finish(`note ${step}`, reply("Note")) : Effect.yieldNow()
      }
      yield* Effect.zipRight(drain, turn.complete)
      yield* thread.idle
      const { events } = yield* heddle.api["events.read"]({ threadId: thread.id, afterSequence: sequence })

      for (const chunk of yield* Fiber.joinAll(subscribers)) {
        const frames = Chunk.toArray(chunk)
        let text = ""
        for (const delta of frames.filter((frame) => frame.type === "delta")) {
          expect(delta.offset).toBe(text.length)
          text += delta.text
        }
        expect(text).toBe(whole)
        expect(frames.flatMap((frame) => (frame.type === "event" ? [frame.event] : []))).toEqual(events)
      }
    }),
  )

  it.scoped("gives a subscriber that has fallen behind a snapshot, and then goes on", () =>
    Effect.gen(function* () {
      const { heddle, channel } = yield* midReply
      const readTo = yield* subscribe(heddle)
      yield* readTo("synchronized")
      yield* Effect.repeatN(channel.activity({ status: "retrying", message: "Overloaded" }), MAX_BACKLOG)
      yield* channel.delta("reply", " two")

      expect(yield* readTo("synchronized")).toMatchObject([
        { type: "snapshot", items: [{}, { item: { text: "One two" } }] },
        { type: "synchronized" },
      ])
      yield* channel.delta("reply", " three")
      expect(yield* readTo("7: three")).toHaveLength(1)
    }),
  )

  it.scoped("joins the deltas that a slow subscriber has not read", () =>
    Effect.gen(function* () {
      const { heddle, channel } = yield* midReply
      const readTo = yield* subscribe(heddle)
      yield* readTo("synchronized")
      yield* Effect.replicateEffect(channel.delta("reply", "x"), 2 * MAX_BACKLOG)
      yield* channel.finish("reply", reply("Done"))

      expect((yield* readTo("item.finished")).map(labelOf)).toEqual([
        `3:${"x".repeat(2 * MAX_BACKLOG)}`,
        "item.finished",
      ])
    }),
  )

  it.scoped("holds a megabyte of rows in a snapshot, and less while other subscribers sit on theirs", () =>
    Effect.gen(function* () {
      const heddle = yield* startWorld()
      const large = "x".repeat(200_000)
      const thread = yield* heddle.played(...Array.from({ length: 6 }, () => large))
      const snapshot = Effect.flatMap(subscribe(heddle), (readTo) => readTo("snapshot"))
      const snapshots = yield* Effect.scoped(Effect.replicateEffect(snapshot, 20))
      expect(snapshots.map(([{ items }]) => items.length)).toEqual([...Array(16).fill(5), 3, 1, 1, 1])

      const turn = yield* heddle.begin(thread, "alpha")
      yield* turn.channel.start("open", reply(""))
      yield* turn.channel.finish("huge", reply(large.repeat(6)))
      yield* Effect.replicateEffect(thread.post(large), 4)
      const [{ items, runs }] = yield* snapshot
      expect(items.map(({ item }) => item.status)).toEqual(["running", "completed"])
      expect(runs.map(({ ordinal }) => ordinal)).toEqual([10, 11])
    }),
  )

  it.scoped("gives a snapshot to a client that claims to be ahead of the log", () =>
    Effect.gen(function* () {
      const { heddle, sequence } = yield* midReply
      const readTo = yield* subscribe(heddle, sequence + 1)

      expect((yield* readTo("synchronized")).map(labelOf)).toEqual(["snapshot", "synchronized"])
    }),
  )
})

const savedTexts = (heddle) =>
  Effect.map(select(storeOf(heddle), "SELECT text FROM partials ORDER BY start"), ([rows]) =>
    rows.map(({ text }) => JSON.parse(text)),
  )

it.scoped("deltas write no event, and each second's save holds only the text that is new", () =>
  Effect.gen(function* () {
    const { heddle, thread, turn, channel, sequence } = yield* midReply
    const saved = savedTexts(heddle)
    yield* channel.delta("reply", " two")
    expect(yield* saved).toEqual([])
    yield* heddle.advance(1000)
    yield* channel.delta("reply", " three")
    yield* heddle.advance(1000)

    expect(yield* saved).toEqual(["One two", " three"])
    expect((yield* thread.get).thread.sequence).toBe(sequence)
    yield* Effect.zipRight(turn.complete, thread.idle)
    expect(yield* saved).toEqual([])
  }),
)

it.scoped("a save falls on a twentieth of a second, where those of other runs join it", () =>
  Effect.gen(function* () {
    const { heddle, channel } = yield* midReply
    const saved = savedTexts(heddle)
    yield* heddle.advance(1030)
    yield* channel.delta("reply", " two")
    yield* heddle.advance(969)
    expect(yield* saved).toEqual(["One"])
    yield* heddle.advance(1)
    expect(yield* saved).toEqual(["One", " two"])
  }),
)
