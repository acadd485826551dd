import { expect, it } from "@effect/vitest"
import { ProviderExited } from "@heddle/core"
import type { TestThread } from "@heddle/testkit"
import * as Effect from "effect/Effect"
import * as Queue from "effect/Queue"
import { startWorld } from "./world.ts"

/** `asked` gets the sessions of each removal. */
const start = Effect.gen(function* () {
  const heddle = yield* startWorld()
  const asked = yield* Queue.unbounded<ReadonlyArray<string>>()
  const answer = (result: Effect.Effect<unknown, ProviderExited>) => {
    heddle.puppet.quirks.onRemove = (ids) => Effect.zipRight(Queue.offer(asked, ids.toSorted()), Effect.asVoid(result))
  }
  answer(Effect.void)
  const remove = ({ id }: TestThread) => heddle.dispatch({ type: "thread.delete", threadId: id })
  return {
    heddle,
    asked,
    answer,
    remove,
    removedBy: (thread: TestThread) =>
      Effect.map(Effect.zipRight(remove(thread), Queue.takeAll(asked)), (removals) => [...removals].flat()),
    sessionsOf: (thread: TestThread) =>
      Effect.map(heddle.api["events.read"]({ threadId: thread.id }), ({ events }) =>
        events.flatMap(({ type, data }) => (type === "provider_thread.opened" ? data.nativeId : [])),
      ),
  }
})

it.scoped("removes a session at the delete, or with the last fork that inherits a run of it", () =>
  Effect.gen(function* () {
    const { heddle, removedBy, sessionsOf } = yield* start
    const source = yield* heddle.played("alpha")
    const [started, idle] = yield* Effect.forEach(["started", "idle"], (id) => source.fork({ id }))
    yield* heddle.play(started, "beta")
    heddle.puppet.refuse.add("resume")
    heddle.puppet.quirks.alive = false
    yield* heddle.play(source, "gamma")
    const [inherited, later] = yield* sessionsOf(source)
    const own = yield* sessionsOf(started)

    expect(yield* removedBy(source)).toEqual([later])
    const withStarted = yield* removedBy(started)
    expect(withStarted).toEqual(expect.arrayContaining(own))
    expect(withStarted).not.toContain(inherited)
    expect(yield* removedBy(idle)).toContain(inherited)
  }),
)

it.scoped("tries again at the next start after a failure, and then no more", () =>
  Effect.gen(function* () {
    const { heddle, asked, answer, removedBy, sessionsOf } = yield* start
    const thread = yield* heddle.played("alpha")
    const sessions = yield* sessionsOf(thread)
    answer(new ProviderExited({ message: "Gone." }))
    expect(yield* removedBy(thread)).toEqual(sessions)

    answer(Effect.void)
    yield* heddle.restart
    expect(yield* Queue.take(asked)).toEqual(sessions)
    expect(yield* removedBy(yield* heddle.thread([], { threadId: "other" }))).toEqual([])
  }),
)

it.scoped("answers the delete when a provider hangs, and finishes the removal after a crash", () =>
  Effect.gen(function* () {
    const { heddle, asked, answer, remove, sessionsOf } = yield* start
    const thread = yield* heddle.played("alpha")
    const sessions = yield* sessionsOf(thread)
    answer(Effect.interruptible(Effect.never))
    const deleting = yield* Effect.fork(remove(thread))
    yield* Queue.take(asked)
    yield* heddle.advance(20_000)
    yield* deleting

    answer(Effect.void)
    yield* heddle.crash
    expect(yield* Queue.take(asked)).toEqual(sessions)
  }),
)
