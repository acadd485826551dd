/** A thread's stream across runners: the thread's runner reads it, and the one that has the subscriber pulls its frames. */
import { randomUUID } from "node:crypto"
import { type HeddleError, type Input, type MethodName, RunnerUnreachable, type ThreadFrame } from "@heddle/contracts"
import * as Chunk from "effect/Chunk"
import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import * as FiberMap from "effect/FiberMap"
import * as Option from "effect/Option"
import * as Schedule from "effect/Schedule"
import type * as Scope from "effect/Scope"
import * as Stream from "effect/Stream"
import { type Ask, Moved, type Pull } from "./protocol.ts"
import { POLL_SECONDS } from "./timing.ts"

type Frames = ReadonlyArray<unknown>

/** The next frames, which may be none. Null once the stream has ended. */
type Pulled = Effect.Effect<Frames | null, HeddleError | Moved>

interface OpenStream {
  nextTurn: number
  frames: Frames
  /** What a pull gets once no frames are left. */
  end: Exit.Exit<null, HeddleError | Moved> | null
  readonly ready: Effect.Latch
  readonly taken: Effect.Latch
}

export interface Pulls {
  /** The first pull begins to read `frames`, until `over` fails. */
  readonly pull: (pull: Pull, frames: Stream.Stream<unknown, HeddleError>, over: Effect.Effect<never, Moved>) => Pulled
  readonly close: (streamId: string) => Effect.Effect<void>
}

/** Answers a waiting pull now and then, and fails if no other follows. A reader that was only slow begins again. */
const untilUnread = (stream: OpenStream): Effect.Effect<never, Moved> =>
  Effect.gen(function* () {
    let turn: number
    do {
      turn = stream.nextTurn
      if (turn > 1) yield* stream.ready.open
      yield* Effect.sleep(`${POLL_SECONDS} seconds`)
    } while (stream.nextTurn > turn)
    return yield* new Moved()
  })

const offer = (stream: OpenStream, frames: Chunk.Chunk<unknown>): Effect.Effect<void> =>
  Effect.suspend(() => {
    if (Chunk.isEmpty(frames)) return Effect.void
    stream.frames = Chunk.toReadonlyArray(frames)
    stream.taken.unsafeClose()
    stream.ready.unsafeOpen()
    return stream.taken.await
  })

const take = (stream: OpenStream): Pulled =>
  Effect.suspend((): Pulled => {
    const { frames, end } = stream
    stream.taken.unsafeOpen()
    if (frames.length === 0 && end !== null) return end
    stream.frames = []
    if (end === null) stream.ready.unsafeClose()
    return Effect.succeed(frames)
  }).pipe(stream.ready.whenOpen)

/** The streams of one thread, at the runner that has it. Each is read only as fast as it is pulled. */
export const makePulls: Effect.Effect<Pulls, never, Scope.Scope> = Effect.map(FiberMap.make<string>(), (readers) => {
  const open = new Map<string, OpenStream>()

  const begin: Pulls["pull"] = ({ streamId }, frames, over) => {
    const [ready, taken] = [Effect.unsafeMakeLatch(false), Effect.unsafeMakeLatch(false)]
    const stream: OpenStream = { nextTurn: 1, frames: [], end: null, ready, taken }
    open.set(streamId, stream)
    const endWith = (end: NonNullable<OpenStream["end"]>): void => {
      stream.end ??= end
      taken.unsafeClose()
      ready.unsafeOpen()
    }
    const read = Stream.runForEachChunk(frames, (chunk) => offer(stream, chunk)).pipe(
      Effect.exit,
      Effect.map((exit) => endWith(Exit.isInterrupted(exit) ? Exit.fail(new Moved()) : Exit.as(exit, null))),
      Effect.zipRight(taken.await),
      Effect.raceFirst(Effect.raceFirst(over, untilUnread(stream))),
      Effect.ensuring(Effect.sync(() => [endWith(Exit.fail(new Moved())), open.delete(streamId)])),
    )
    return Effect.zipRight(FiberMap.run(readers, streamId, Effect.interruptible(Effect.ignore(read))), take(stream))
  }

  return {
    pull: (pull, frames, over) =>
      Effect.suspend(() => {
        const stream = open.get(pull.streamId)
        if (stream === undefined) return pull.turn === 0 ? begin(pull, frames, over) : new Moved()
        if (stream.nextTurn !== pull.turn) return new Moved()
        stream.nextTurn += 1
        return take(stream)
      }),
    close: (streamId) => FiberMap.remove(readers, streamId),
  }
})

/** How far the reader of a stream has come. */
interface Progress {
  /** The input with which a new stream goes on from here, or null if none can. */
  now(): object | null
  /** Notes a frame, and gives the part of it that the reader does not have. */
  pass(frame: unknown): Frames
}

/** A new subscription repeats no event, but it does repeat the text of open items, and `synchronized`. */
const subscriberProgress = (input: Input<"thread.subscribe">): Progress => {
  let { afterSequence, epoch } = input
  let synchronized = false
  const textLengths = new Map<string, number>()

  const pass = (frame: ThreadFrame): Frames => {
    switch (frame.type) {
      case "event":
        afterSequence = frame.event.sequence
        if (frame.event.type === "run.ended") textLengths.clear()
        return [frame]
      case "snapshot":
      case "changes":
        afterSequence = frame.sequence
        epoch = frame.epoch
        if (frame.type === "snapshot") synchronized = false
        for (const { item } of frame.items) {
          if (item.status === "running" && "text" in item && typeof item.text === "string")
            textLengths.set(item.id, item.text.length)
          else textLengths.delete(item.id)
        }
        return [frame]
      case "synchronized": {
        const isNews = !synchronized
        synchronized = true
        return isNews ? [frame] : []
      }
      case "delta": {
        const offset = Math.max(frame.offset, textLengths.get(frame.itemId) ?? 0)
        const text = frame.text.slice(offset - frame.offset)
        textLengths.set(frame.itemId, offset + text.length)
        return text === "" ? [] : [{ ...frame, offset, text }]
      }
      default:
        return [frame]
    }
  }

  return { now: () => ({ ...input, afterSequence, epoch }), pass }
}

/** Any other stream can begin again only until its first frame. */
const plainProgress = (input: object): Progress => {
  let start: object | null = input
  return {
    now: () => start,
    pass: (frame) => {
      start = null
      return [frame]
    },
  }
}

const resumable: Partial<Record<MethodName, { from(input: object): Progress }>> = {
  "thread.subscribe": { from: subscriberProgress },
}

/** The outage that made a thread move may also fail the reads with which its next runner begins. */
const THROUGH_AN_OUTAGE = Schedule.upTo(Schedule.spaced("500 millis"), "30 seconds")

/** A stream of a thread on any runner. When the thread moves, it goes on from where its reader is. */
export const followStream = (
  ask: Ask,
  threadId: string,
  name: MethodName,
  input: object,
): Stream.Stream<unknown, HeddleError> =>
  Effect.gen(function* () {
    const progress = resumable[name]?.from(input) ?? plainProgress(input)
    let streamId = randomUUID()
    let turn = 0
    const beginAgain = Effect.sync(() => {
      streamId = randomUUID()
      turn = 0
    })

    // Not waited for: the runner may be gone, and it drops a stream that nobody pulls.
    yield* Effect.addFinalizer(() =>
      ask(threadId, ({ entity }) => entity().closeStream({ streamId })).pipe(
        Effect.timeout("1 second"),
        Effect.ignore,
        Effect.interruptible,
        Effect.forkDaemon,
      ),
    )
    const pull = ask(threadId, ({ call }) => {
      const from = turn === 0 ? progress.now() : input
      if (from !== null)
        return Effect.tapErrorCause(call(name, { input: from, pull: { streamId, turn: turn++ } }), () => beginAgain)
      const message = `Thread "${threadId}" moved to another runner during ${name}. Call that again.`
      return Effect.fail(new RunnerUnreachable({ threadId, message }))
    })
    const next = (pulled: Effect.Effect<unknown, HeddleError>) =>
      Effect.flatMap(Effect.mapError(pulled, Option.some), (frames) =>
        Array.isArray(frames)
          ? Effect.succeed(Chunk.unsafeFromArray(frames.flatMap(progress.pass)))
          : Effect.fail(Option.none()),
      )
    const retried = Effect.retry(pull, { while: ({ _tag }) => _tag === "StorageFailed", schedule: THROUGH_AN_OUTAGE })
    let pulls = 0
    return Stream.repeatEffectChunkOption(Effect.suspend(() => next(pulls++ === 0 ? pull : retried)))
  }).pipe(Stream.unwrapScoped)
