import { expect, it } from "@effect/vitest"
import { StorageFailed } from "@heddle/contracts"
import { withPuppet } from "@heddle/testkit"
import * as Effect from "effect/Effect"
import * as Fiber from "effect/Fiber"
import * as Queue from "effect/Queue"
import * as Stream from "effect/Stream"
import * as TestClock from "effect/TestClock"
import { Moved } from "../../src/runners/protocol.ts"
import { followStream, makePulls } from "../../src/runners/streams.ts"
import { POLL_SECONDS } from "../../src/runners/timing.ts"

/** Answers pulls as a thread's entity does. */
const serving = (method) =>
  Effect.map(
    makePulls,
    (pulls) =>
      ({ input, pull }) =>
        pulls.pull(pull, method(input), Effect.never),
  )

/** The way to a runner that answers so. */
const asking = (answer) => (_threadId, request) =>
  Effect.retry(
    Effect.suspend(() =>
      request({ call: (_name, asked) => answer(asked), entity: () => ({ closeStream: () => Effect.void }) }),
    ),
    { while: ({ _tag }) => _tag === "Moved" },
  )

it.scoped("goes on with no gap and no repeat when an answer is lost in the middle of a reply", () =>
  Effect.gen(function* () {
    const heddle = yield* withPuppet()
    const thread = yield* heddle.thread()
    const serve = yield* serving(heddle.api["thread.subscribe"])
    const lostAnswers = yield* Queue.unbounded()
    let losing = false
    // The library sends a request again when its connection has broken.
    const ask = asking((request) =>
      Effect.flatMap(serve(request), (frames) => {
        if (!losing) return Effect.succeed(frames)
        losing = false
        return Effect.zipRight(lostAnswers.offer(frames), serve(request))
      }),
    )
    const seen = []
    const arrived = yield* Queue.unbounded()
    const until = (isIt) => Effect.repeat(arrived.take, { until: isIt })
    yield* followStream(ask, thread.id, "thread.subscribe", { threadId: thread.id }).pipe(
      Stream.runForEach((frame) => arrived.offer(seen[seen.push(frame) - 1])),
      Effect.forkScoped,
    )
    yield* until(({ type }) => type === "synchronized")

    yield* thread.post("alpha")
    const { channel, complete } = yield* heddle.puppet.nextTurn
    yield* channel.start("reply", { type: "assistant_message", text: "" })
    yield* channel.delta("reply", "One ")
    yield* until(({ type }) => type === "delta")
    losing = true
    yield* channel.delta("reply", "two ")
    yield* lostAnswers.take
    yield* until(({ type }) => type === "delta")
    losing = true
    yield* channel.finish("reply", { type: "assistant_message", text: "One two three" })
    yield* complete
    yield* until(({ event }) => event?.type === "run.ended")

    const ofType = (wanted) => seen.filter(({ type }) => type === wanted)
    expect(ofType("delta")).toMatchObject([
      { offset: 0, text: "One " },
      { offset: 4, text: "two " },
    ])
    const { events } = yield* heddle.api["events.read"]({ threadId: thread.id, afterSequence: seen[0].sequence })
    expect(ofType("event").map(({ event }) => event.sequence)).toEqual(events.map(({ sequence }) => sequence))
    expect([ofType("snapshot").length, ofType("synchronized").length, yield* lostAnswers.size]).toEqual([1, 1, 1])
  }),
)

it.scoped("keeps a quiet subscription that is pulled, and drops one that is not", () =>
  Effect.gen(function* () {
    const heddle = yield* withPuppet()
    const input = { threadId: (yield* heddle.thread()).id }
    const serve = yield* serving(heddle.api["thread.subscribe"])
    const pull = (turn) => serve({ input, pull: { streamId: "s", turn } })
    yield* pull(0)
    for (const turn of [1, 2, 3]) {
      const waiting = yield* Effect.fork(pull(turn))
      yield* TestClock.adjust(`${POLL_SECONDS} seconds`)
      expect(yield* Fiber.join(waiting)).toEqual([])
    }
    yield* TestClock.adjust(`${2 * POLL_SECONDS} seconds`)
    expect((yield* Effect.flip(pull(4)))._tag).toBe("Moved")
  }),
)

it.effect("outlasts a failure of the store once it has begun, but not one that stays", () =>
  Effect.gen(function* () {
    const failed = new StorageFailed({ message: "The database is away." })
    const event = (sequence) => Effect.succeed([{ type: "event", event: { sequence } }])
    const follow = (...answers) =>
      Effect.gen(function* () {
        const ask = asking(() => answers.shift() ?? failed)
        const frames = followStream(ask, "t", "thread.subscribe", { threadId: "t" })
        const following = yield* Effect.fork(Stream.runCollect(Stream.either(frames)))
        yield* TestClock.adjust("1 minute")
        return [...(yield* Fiber.join(following))].map(({ left, right }) => left?._tag ?? right.event.sequence)
      })
    expect(yield* follow(event(1), failed, failed, event(2))).toEqual([1, 2, "StorageFailed"])
    expect(yield* follow(failed, event(1))).toEqual(["StorageFailed"])
  }),
)

it.scoped("passes on any other stream to its end, and fails it if its thread moves halfway", () =>
  Effect.gen(function* () {
    const serve = yield* serving(() => Stream.concat(Stream.make(1), Stream.make(2)))
    const follow = (movesAtTurn) => {
      const moves = [new Moved()]
      const ask = asking((request) => (request.pull.turn === movesAtTurn && moves.pop()) || serve(request))
      return Effect.map(Stream.runCollect(Stream.either(followStream(ask, "t", "new.stream", {}))), (frames) =>
        [...frames].map(({ left, right }) => left?._tag ?? right),
      )
    }
    expect(yield* follow(0)).toEqual([1, 2])
    expect(yield* follow(1)).toEqual([1, "RunnerUnreachable"])
  }),
)
