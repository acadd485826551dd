import {
  decodeInput,
  type HeddleApi,
  type HeddleError,
  httpStatusOf,
  InternalError,
  type MethodName,
  MethodNotFound,
  ShuttingDown,
  suggestName,
} from "@heddle/contracts"
import * as Cause from "effect/Cause"
import * as Chunk from "effect/Chunk"
import * as Deferred from "effect/Deferred"
import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import * as Exit from "effect/Exit"
import * as Fiber from "effect/Fiber"
import * as FiberId from "effect/FiberId"
import * as Stream from "effect/Stream"
import { isStream, type Method, methods } from "./methods.ts"

/** Takes the frames that are ready, of which there is at least one. No more are read until it has finished. */
export type TakeFrames = (frames: ReadonlyArray<unknown>) => Effect.Effect<void>

/**
 * Goes around all the work of one request, whichever transport brought it. It refuses the request if the gateway is
 * closed, ends a stream when the gateway closes, logs a failure, and turns a bug into a tagged error.
 */
export type Attend = <A>(name: string, work: Effect.Effect<A, HeddleError>) => Effect.Effect<A, HeddleError>

/** The engine as every transport sees it: JSON in, JSON out, and every failure a tagged error. */
export interface Gateway {
  /** For the RPC server, which calls the methods itself, each inside `attend`. */
  readonly api: HeddleApi
  readonly attend: Attend
  readonly call: (name: string, input: unknown) => Effect.Effect<unknown, HeddleError>
  /** Runs a stream until it ends, or the gateway is closed. */
  readonly follow: (name: string, input: unknown, take: TakeFrames) => Effect.Effect<void, HeddleError>
  /** For a caller that pulls the frames. It must watch `closed` itself. */
  readonly stream: (name: string, input: unknown) => Stream.Stream<unknown, HeddleError>
  /** Refuses new work and ends every stream that is attended. */
  readonly close: Effect.Effect<void>
  /** Completes once `close` has been called. */
  readonly closed: Effect.Effect<void>
}

export interface AbortableGateway extends Gateway {
  /** Closes it, and ends the calls that are still open. */
  readonly abort: Effect.Effect<void>
}

const shuttingDown = () =>
  new ShuttingDown({ message: "The server is shutting down. Once it is back, send the same request again." })

export const methodNamed = (name: string): Either.Either<Method, MethodNotFound> =>
  Either.fromNullable(
    methods.get(name),
    () => new MethodNotFound({ message: `There is no such method. ${suggestName(name, [...methods.keys()])}` }),
  )

type Outcome = Effect.Effect<unknown, HeddleError> | Stream.Stream<unknown, HeddleError>

export const invoke = <Name extends MethodName>(api: HeddleApi, name: Name, input: unknown) =>
  Either.map(decodeInput(name, input), (decoded): Outcome => api[name](decoded))

const asCall = (name: string, outcome: Outcome): Effect.Effect<unknown, HeddleError> =>
  Effect.isEffect(outcome) ? outcome : Effect.dieMessage(`${name} is a stream`)

/** An API whose every method is this one function, which is not called until its effect or its stream runs. */
export const lazyApi = <Input>(outcomeOf: (name: MethodName, input: Input) => Outcome): HeddleApi => {
  const entries = [...methods.values()].map(({ name, streams }) => [
    name,
    (input: Input) =>
      streams
        ? Stream.suspend(() => outcomeOf(name, input))
        : Effect.suspend(() => asCall(name, outcomeOf(name, input))),
  ])
  return Object.fromEntries(entries)
}

/** A defect's details stay in the log, under an id that the caller is given. */
export const reportBug = (cause: Cause.Cause<unknown>): Effect.Effect<never, InternalError> => {
  const incident = crypto.randomUUID()
  const message = `This is a bug in Heddle. Please report it, with the server's log entry for incident ${incident}.`
  return Effect.logError("Call hit a bug", cause).pipe(
    Effect.annotateLogs({ incident }),
    Effect.zipRight(new InternalError({ message })),
  )
}

const reportFailure = (error: HeddleError): Effect.Effect<never, HeddleError> => {
  const log = httpStatusOf[error._tag] < 500 || error._tag === "ShuttingDown" ? Effect.logInfo : Effect.logError
  return log("Call failed").pipe(Effect.annotateLogs({ error: error._tag }), Effect.zipRight(Effect.fail(error)))
}

const report = (name: string, cause: Cause.Cause<HeddleError>): Effect.Effect<never, HeddleError> =>
  Either.match(Cause.failureOrCause(cause), { onLeft: reportFailure, onRight: reportBug }).pipe(
    // An unknown name is whatever the caller typed, which has no place in the log.
    Effect.annotateLogs({ method: methods.get(name)?.name }),
  )

/** An annotation has its cost even if its line is dropped. */
const logCall = ({ name }: Method): Effect.Effect<unknown> =>
  Effect.whenLogLevel(
    Effect.suspend(() => Effect.annotateLogs(Effect.logDebug("Call"), { method: name })),
    "Debug",
  )

const start = (api: HeddleApi, name: string, input: unknown) =>
  Effect.gen(function* () {
    const method = yield* methodNamed(name)
    return { outcome: yield* invoke(api, method.name, input), encode: method.encode }
  })

/** The same gateway, with something else around each request. */
export const attendedBy = (gateway: Omit<Gateway, "attend" | "call" | "follow">, attend: Attend): Gateway => ({
  ...gateway,
  attend,
  call: (name, input) =>
    attend(
      name,
      Effect.flatMap(start(gateway.api, name, input), ({ outcome, encode }) =>
        Effect.map(asCall(name, outcome), encode),
      ),
    ),
  follow: (name, input, take) =>
    attend(
      name,
      Effect.flatMap(start(gateway.api, name, input), ({ outcome, encode }) =>
        Stream.runForEachChunk(outcome, (frames) =>
          Chunk.isEmpty(frames) ? Effect.void : take(Chunk.toReadonlyArray(frames).map(encode)),
        ),
      ),
    ),
})

export const makeGateway = (api: HeddleApi): Effect.Effect<Gateway> =>
  Effect.gen(function* () {
    const closed = yield* Deferred.make<never, ShuttingDown>()

    const attend: Attend = (name, work) =>
      Effect.gen(function* () {
        if (yield* Deferred.isDone(closed)) return yield* shuttingDown()
        const method = yield* methodNamed(name)
        yield* logCall(method)
        // One race for the whole stream: `Stream.interruptWhen` starts fibers for every chunk.
        return yield* method.streams ? Effect.raceFirst(work, Deferred.await(closed)) : work
      }).pipe(Effect.catchAllCause((cause) => report(name, cause)))

    const stream: Gateway["stream"] = (name, input) =>
      Stream.unwrap(
        Effect.map(attend(name, start(api, name, input)), ({ outcome, encode }) =>
          Stream.catchAllCause(Stream.map(outcome, encode), (cause) => report(name, cause)),
        ),
      )

    const close = Effect.asVoid(Deferred.failSync(closed, shuttingDown))
    return attendedBy({ api, stream, close, closed: Effect.ignore(Deferred.await(closed)) }, attend)
  })

/** For a transport that cannot wait for every call. Each gets one fiber to interrupt, where a race would start two. */
export const abortable = (gateway: Gateway): AbortableGateway => {
  const open = new Set<Fiber.RuntimeFiber<unknown, HeddleError>>()
  let aborted = false

  const answerOf = <A>(name: string, fiber: Fiber.RuntimeFiber<A, HeddleError>) => {
    if (aborted) fiber.unsafeInterruptAsFork(FiberId.none)
    open.add(fiber)
    fiber.addObserver(() => open.delete(fiber))
    return Fiber.await(fiber).pipe(
      Effect.onInterrupt(() => Fiber.interrupt(fiber)),
      Effect.flatMap((exit) => (aborted && Exit.isInterrupted(exit) ? report(name, Cause.fail(shuttingDown())) : exit)),
    )
  }

  const attend: Attend = (name, work) =>
    isStream(name)
      ? gateway.attend(name, work)
      : Effect.flatMap(Effect.fork(gateway.attend(name, work)), (fiber) => answerOf(name, fiber))

  return {
    ...attendedBy(gateway, attend),
    abort: Effect.map(gateway.close, () => {
      aborted = true
      for (const fiber of open) fiber.unsafeInterruptAsFork(FiberId.none)
    }),
  }
}
