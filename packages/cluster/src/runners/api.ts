import type { Command, HeddleApi, HeddleError, Input, ShellRow } from "@heddle/contracts"
import type { LocalEngine, Views } from "@heddle/core/ports"
import { makeKeyedLock, readPartials, readThread, targetOf, waitTimedOut } from "@heddle/core/ports"
import * as Effect from "effect/Effect"
import { followThread } from "./follow.ts"
import type { Ask } from "./owners.ts"
import { POLL_SECONDS } from "./timing.ts"

/** After this a read shows streaming text as it was last saved, so that it never waits for a failover. */
const LIVE_TEXT_WAIT = "1 second"

/** After this a read goes on without the turns that were made outside Heddle, for the same reason. */
const JOIN_WAIT = "2 seconds"

/** Every method for every thread. What is all in the store is read here, and the rest is asked of the thread's runner. */
export const clusterApi = (engine: LocalEngine, ask: Ask): HeddleApi => {
  // Commands that each tried again on their own would reach a thread that has moved in any order.
  const inTurn = makeKeyedLock()

  const viewsOf = (threadId: string): Effect.Effect<Views, HeddleError> =>
    Effect.gen(function* () {
      const thread = yield* engine.read(readThread(threadId))
      const itemIds = thread?.active?.openItems.map(({ itemId }) => itemId) ?? []
      if (itemIds.length === 0) return engine.api
      const texts = yield* ask(threadId, (owner) => owner.liveText({ itemIds })).pipe(
        Effect.map((found) => new Map(itemIds.map((itemId, index) => [itemId, found[index] ?? undefined]))),
        Effect.disconnect,
        Effect.timeout(LIVE_TEXT_WAIT),
        Effect.catchTag("TimeoutException", () => engine.read(readPartials(threadId))),
      )
      return engine.showing((itemId) => texts.get(itemId))
    })

  /** Only its own runner may write to the source of a fork or a merge, and only that one has its sessions. */
  const joinInSource = (command: Command): Effect.Effect<void, HeddleError> =>
    Effect.gen(function* () {
      const source = "sourceThreadId" in command ? yield* engine.read(readThread(command.sourceThreadId)) : null
      if (source !== null && source.providerThreadCount > 0) yield* ask(source.id, (owner) => owner.joinOutside())
    })

  const joinToRead = (threadId: string): Effect.Effect<void> =>
    ask(threadId, (owner) => owner.joinFinished()).pipe(
      Effect.disconnect,
      Effect.timeout(JOIN_WAIT),
      Effect.whenEffect(engine.mayLackTurns(threadId)),
      Effect.ignoreLogged,
    )

  const untilIdle = (threadId: string): Effect.Effect<ShellRow, HeddleError> =>
    Effect.flatMap(
      ask(threadId, (owner) => owner.wait({ timeoutMs: POLL_SECONDS * 1000 })),
      (row) => (row === null ? untilIdle(threadId) : Effect.succeed(row)),
    )

  /** The store has the last word, so that a wait ends in time also while its thread has no runner. */
  const wait = ({ threadId, timeoutMs }: Input<"thread.wait">): Effect.Effect<ShellRow, HeddleError> => {
    if (timeoutMs === undefined) return untilIdle(threadId)
    const lastLook = engine.api["thread.wait"]({ threadId, timeoutMs: 0 }).pipe(
      Effect.catchTag("WaitTimedOut", () => waitTimedOut(threadId, timeoutMs)),
    )
    return Effect.raceFirst(Effect.disconnect(untilIdle(threadId)), Effect.delay(lastLook, timeoutMs))
  }

  return {
    ...engine.api,
    dispatch: (command) =>
      ask(
        targetOf(command),
        (owner) => Effect.zipRight(joinInSource(command), owner.dispatch(command)),
        inTurn(targetOf(command)),
      ),
    "thread.get": (input) =>
      joinToRead(input.threadId).pipe(
        Effect.zipRight(viewsOf(input.threadId)),
        Effect.flatMap((views) => views["thread.get"](input)),
      ),
    "thread.export": (input) => Effect.zipRight(joinToRead(input.threadId), engine.api["thread.export"](input)),
    "thread.items": (input) => Effect.flatMap(viewsOf(input.threadId), (views) => views["thread.items"](input)),
    "thread.wait": wait,
    "thread.subscribe": (input) => followThread(ask, input),
    "thread.context": ({ threadId }) => ask(threadId, (owner) => owner.context()),
    "thread.diff": ({ threadId, ...range }) => ask(threadId, (owner) => owner.diff(range)),
    "merge.preview": ({ sourceThreadId }) => ask(sourceThreadId, (owner) => owner.previewMerge()),
    "checkpoint.preview": ({ threadId, ...request }) => ask(threadId, (owner) => owner.preview(request)),
  }
}
