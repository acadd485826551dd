/** Takes every call on any runner. One that names a thread goes to that thread's entity, unless the store can answer it. */
import type { Sharding } from "@effect/cluster/Sharding"
import { type HeddleApi, type HeddleError, type MethodName, RunnerUnreachable } from "@heddle/contracts"
import {
  type KeyedLock,
  type LocalEngine,
  makeKeyedLock,
  readPartials,
  readThread,
  startAlarms,
  type Views,
} from "@heddle/core/ports"
import * as Cause from "effect/Cause"
import * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import * as Fiber from "effect/Fiber"
import { identity } from "effect/Function"
import * as Predicate from "effect/Predicate"
import * as Record from "effect/Record"
import type { Scope } from "effect/Scope"
import type { Direct } from "./entity.ts"
import { type AnyMethod, type Ask, type Attempt, type Passing, type Route, streams, ThreadEntity } from "./protocol.ts"
import { followStream } from "./streams.ts"
import { LEASE_SECONDS } from "./timing.ts"

const RETRY_DELAY = "100 millis"

/** Longer than most calls take, and than a pull. */
const PING_MS = 20_000

/** Each request has a fiber of its own, which is left to end by itself, since a command cannot be interrupted. */
export const makeAsk = (drain: Duration.DurationInput, direct: Direct): Effect.Effect<Ask, never, Sharding | Scope> =>
  Effect.gen(function* () {
    const entityOf = yield* ThreadEntity.client
    const clock = yield* Effect.clock
    const longestMove = Duration.sum(drain, `${2 * LEASE_SECONDS} seconds`)
    const firstPings = new Map<Effect.Effect<unknown>, number>()
    const setAlarm = yield* startAlarms(firstPings, (watch) => {
      firstPings.delete(watch)
      return Effect.fork(watch)
    })

    /** A call may be long, so what has a deadline is the runner's sign of life. */
    const unreachable = (threadId: string): Effect.Effect<never, RunnerUnreachable> => {
      const message = `No runner answers for thread "${threadId}". Check that each runner reaches the database, and the others at their --cluster addresses. Then send the same request again.`
      return Effect.exit(entityOf(threadId).ping()).pipe(
        Effect.timeoutFail({ duration: longestMove, onTimeout: () => new RunnerUnreachable({ threadId, message }) }),
        Effect.zipRight(Effect.sleep(PING_MS)),
        Effect.forever,
      )
    }

    return <A>(threadId: string, request: Attempt<A>, inTurn: ReturnType<KeyedLock> = identity) => {
      const entity = () => entityOf(threadId)
      const call: Route["call"] = (name, asked) => direct(threadId)?.(name, asked) ?? entity()[name](asked)
      const again: Effect.Effect<A, HeddleError> = Effect.suspend(() => Effect.delay(attempt, RETRY_DELAY))
      const attempt: Effect.Effect<A, HeddleError> = Effect.catchAllCause(
        Effect.suspend(() => request({ call, entity })),
        (cause) =>
          Either.match(Cause.failureOrCause(cause), {
            onLeft: (failure) => (isPassing(failure) ? again : Effect.fail(failure)),
            // An entity that closes interrupts the calls which it still has.
            onRight: (other) => (Cause.isInterruptedOnly(other) ? again : Effect.failCause(other)),
          }),
      )
      const awaitAnswer = (asking: Fiber.RuntimeFiber<A, HeddleError>) =>
        Effect.async<A, HeddleError>((resume) => {
          const giveUp = (failure: RunnerUnreachable) => Effect.sync(() => resume(Effect.fail(failure)))
          const watch = Effect.suspend(() =>
            Effect.raceFirst(asking.await, Effect.catchAll(unreachable(threadId), giveUp)),
          )
          firstPings.set(watch, clock.unsafeCurrentTimeMillis() + PING_MS)
          setAlarm()
          asking.addObserver((exit) => {
            firstPings.delete(watch)
            resume(exit)
          })
        })
      return Effect.acquireUseRelease(
        Effect.forkDaemon(Effect.interruptible(inTurn(attempt))),
        awaitAnswer,
        (asking) => (asking.unsafePoll() === null ? Fiber.interruptFork(asking) : Effect.void),
      )
    }
  })

const isPassing = (failure: HeddleError | Passing): failure is Passing =>
  ["Moved", "MailboxFull", "AlreadyProcessingMessage", "PersistenceError"].includes(failure._tag)

/** Any runner answers these, so they never wait for a failover. A method that is left out is only slower. */
const FROM_THE_STORE: ReadonlySet<MethodName> = new Set([
  "thread.get",
  "thread.items",
  "thread.export",
  "thread.runs",
  "thread.outline",
  "events.read",
  "requests.list",
  "files.saved",
  "cost.get",
])

const textIn = (input: object, field: string): string | undefined =>
  Predicate.hasProperty(input, field) && typeof input[field] === "string" ? input[field] : undefined

/** A fork or a merge is its target's. */
const threadOf = (input: object): string | undefined =>
  textIn(input, "targetThreadId") ?? textIn(input, "threadId") ?? textIn(input, "sourceThreadId")

/** The store has the last word, so that a wait ends in time also while its thread has no runner. */
const waitInStore = (method: AnyMethod, input: object): Effect.Effect<unknown, HeddleError> => {
  const wait = (given: object) => {
    const answer = method(given)
    return Effect.isEffect(answer) ? answer : Effect.never
  }
  return Effect.catchTag(wait(input), "WaitTimedOut", (late) =>
    Effect.catchTag(wait({ ...input, timeoutMs: 0 }), "WaitTimedOut", () => late),
  )
}

/** After this a read shows streaming text as it was last saved, so that it never waits for a failover. */
const LIVE_TEXT_WAIT = "1 second"

/** After this a read goes on without the turns that were made outside Heddle, for the same reason. */
const JOIN_WAIT = "2 seconds"

export const routedApi = (engine: LocalEngine, ask: Ask): HeddleApi => {
  // Commands that each tried again on their own would reach a thread that has moved in any order.
  const inTurn = makeKeyedLock()

  const viewsOf = (threadId: string): Effect.Effect<Views, HeddleError> =>
    Effect.gen(function* () {
      const thread = yield* engine.read(readThread(threadId))
      const itemIds = thread?.active?.openItems.map(({ itemId }) => itemId) ?? []
      if (itemIds.length === 0) return engine.api
      const texts = yield* ask(threadId, ({ entity }) => entity().liveText({ itemIds })).pipe(
        Effect.map((found) => new Map(itemIds.map((itemId, index) => [itemId, found[index] ?? undefined]))),
        Effect.timeout(LIVE_TEXT_WAIT),
        Effect.catchTag("TimeoutException", () => engine.read(readPartials(threadId))),
      )
      return engine.showing((itemId) => texts.get(itemId))
    })

  /** Only its own runner may write to the source of a fork or a merge, and only that one has its sessions. */
  const joinInSource = (sourceId: string): Effect.Effect<void, HeddleError> =>
    Effect.gen(function* () {
      const source = yield* engine.read(readThread(sourceId))
      if (source !== null && source.providerThreadCount > 0)
        yield* ask(source.id, ({ entity }) => entity().joinOutside())
    })

  const joinToRead = (threadId: string): Effect.Effect<void> =>
    ask(threadId, ({ entity }) => entity().joinFinished()).pipe(
      Effect.timeout(JOIN_WAIT),
      Effect.whenEffect(engine.mayLackTurns(threadId)),
      Effect.ignoreLogged,
    )

  const send = (threadId: string, command: object): Effect.Effect<unknown, HeddleError> => {
    const sourceId = textIn(command, "sourceThreadId")
    const joined = sourceId === undefined ? Effect.void : joinInSource(sourceId)
    return ask(threadId, ({ call }) => Effect.zipRight(joined, call("dispatch", { input: command })), inTurn(threadId))
  }

  const route = (method: AnyMethod, name: MethodName): AnyMethod => {
    if (FROM_THE_STORE.has(name)) return method
    const isStream = streams(name)
    return (input: object) => {
      const threadId = threadOf(input)
      if (threadId === undefined) return method(input)
      if (isStream) return followStream(ask, threadId, name, input)
      if (name === "dispatch") return send(threadId, input)
      const answer = ask(threadId, ({ call }) => call(name, { input }))
      const hasDeadline = "timeoutMs" in input && input.timeoutMs !== undefined
      return hasDeadline ? Effect.raceFirst(answer, waitInStore(method, input)) : answer
    }
  }

  const methods: Readonly<Record<MethodName, AnyMethod>> = engine.api
  const routed: Readonly<Record<string, AnyMethod>> = Record.map(methods, route)
  return {
    ...engine.api,
    ...routed,
    // These three are read from the store, with what only the thread's runner knows.
    "thread.get": (input) =>
      joinToRead(input.threadId).pipe(
        Effect.zipRight(viewsOf(input.threadId)),
        Effect.flatMap((views) => views["thread.get"](input)),
      ),
    "thread.export": (input) => Effect.zipRight(joinToRead(input.threadId), engine.api["thread.export"](input)),
    "thread.items": (input) => Effect.flatMap(viewsOf(input.threadId), (views) => views["thread.items"](input)),
  }
}
