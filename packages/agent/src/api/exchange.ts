import { isTooDeep } from "@heddle/contracts"
import * as Clock from "effect/Clock"
import * as Effect from "effect/Effect"
import { classifyFailure, type Endpoint, endedEarly, unreadable } from "./failure.ts"
import type { ModelError, ModelEvent, ModelResponse, OnModelEvent } from "./port.ts"

/** An error in mid-stream, in the shape that the SDKs give to their own. */
export const streamError = (error: unknown, headers = new Headers()): Error =>
  Object.assign(new Error(JSON.stringify(error)), { error, headers })

export type Step<State> = readonly [state: State, events: ReadonlyArray<ModelEvent>]

/** A pure fold of one vendor's stream into a response. */
export interface Reader<State> {
  readonly initial: State
  /** Null if the frame is malformed. */
  readonly step: (state: State, frame: unknown) => Step<State> | null
  /** Null if the reply is not complete. A `failure` is the error that the server ended it with. */
  readonly finish: (state: State) => ModelResponse | { readonly failure: unknown } | null
}

/** A streamed reply as it arrives. One piece may hold several frames, or none. */
export interface Pieces<Piece> {
  readonly next: () => Promise<{ readonly done: true } | { readonly done?: false; readonly value: Piece }>
  readonly framesIn: (piece: Piece) => Iterable<unknown>
}

/** For an SDK that gives the frames one by one. */
export const singleFrames = (frames: AsyncIterable<unknown>): Pieces<unknown> => {
  const iterator = frames[Symbol.asyncIterator]()
  return { next: () => iterator.next(), framesIn: (frame) => [frame] }
}

export interface Exchange<State, Piece> {
  readonly endpoint: Endpoint
  readonly secret: string | null
  readonly open: (signal: AbortSignal) => Promise<Pieces<Piece>>
  readonly reader: Reader<State>
}

/** Runs one streamed request. However it ends, its connection is closed. */
export const exchange = <State, Piece>(
  { endpoint, secret, open, reader }: Exchange<State, Piece>,
  onEvent: OnModelEvent,
): Effect.Effect<ModelResponse, ModelError> => {
  const attempt = <A>(run: () => Promise<A>): Effect.Effect<A, ModelError> =>
    Effect.tryPromise(run).pipe(
      Effect.catchAll(({ error }) =>
        Effect.flatMap(Clock.currentTimeMillis, (now) => classifyFailure(error, { endpoint, secret, now })),
      ),
    )

  /** Runs outside any fiber, and yields only the work that needs one, so that most deltas wake none. */
  async function* read(signal: AbortSignal): AsyncGenerator<Effect.Effect<void>, ModelResponse> {
    let state = reader.initial
    const { next, framesIn } = await open(signal)
    for (let piece = await next(); !piece.done; piece = await next()) {
      for (const frame of framesIn(piece.value)) {
        const step = isTooDeep(frame) ? null : reader.step(state, frame)
        if (step === null) throw unreadable(endpoint)
        state = step[0]
        for (const event of step[1]) {
          // Frames that had already come must not be reported after an interruption.
          signal.throwIfAborted()
          const work = onEvent(event)
          if (work !== undefined) yield work
        }
      }
    }
    const end = reader.finish(state)
    if (end === null) throw endedEarly(endpoint)
    if ("failure" in end) throw streamError(end.failure)
    return end
  }

  return Effect.acquireUseRelease(
    Effect.sync(() => new AbortController()),
    ({ signal }) =>
      Effect.gen(function* () {
        const reading = read(signal)
        for (;;) {
          const next = yield* attempt(() => reading.next())
          if (next.done) return next.value
          yield* next.value
        }
      }),
    (controller) => Effect.sync(() => controller.abort()),
  )
}
