import { expect, it } from "@effect/vitest"
import { rebuildStore, verifyStore } from "@heddle/core"
import { testThread, withEcho } from "@heddle/testkit"
import * as Effect from "effect/Effect"
import * as Fiber from "effect/Fiber"
import * as Layer from "effect/Layer"
import { Database } from "../../../core/src/store/Database.ts"
import { listStreams, readStreamIds } from "../../../core/src/store/log/events.ts"
import { postgresLayer } from "../../src/postgres/layer.ts"
import { creating, freshDatabase, heldOpen, openStore, sql, untilBlocked } from "./world.ts"

/** An engine whose next write can be held just before its commit. */
const startRunner = (url: string) =>
  Effect.gen(function* () {
    const [reached, released] = [Effect.unsafeMakeLatch(), Effect.unsafeMakeLatch(true)]
    const pausing = (transaction) => (work) =>
      transaction(Effect.tap(work, Effect.all([readStreamIds, reached.open, released.await])))
    const paused = Effect.map(Database, (database) => ({
      ...database,
      write: pausing(database.write),
      writeAlone: pausing(database.writeAlone),
    }))
    const writer = Layer.provide(Layer.effect(Database, paused), postgresLayer({ url, role: "runner" }))
    const heddle = yield* withEcho({ store: { writer, reader: postgresLayer({ url, role: "reader" }) } })
    const hold = (command) =>
      Effect.gen(function* () {
        yield* Effect.all([reached.close, released.close])
        const dispatching = yield* Effect.fork(heddle.dispatch(command))
        yield* reached.await
        return Effect.zipRight(released.open, Fiber.join(dispatching))
      })
    return Object.assign(heddle, { hold })
  })

const fork = { type: "thread.fork", sourceThreadId: "source", targetThreadId: "fork" } as const
const remove = { type: "thread.delete", threadId: "source" } as const

const twoRunners = Effect.gen(function* () {
  const url = yield* freshDatabase
  const [home, other] = [yield* startRunner(url), yield* startRunner(url)]
  yield* home.thread(["alpha"])
  return { url, home, other }
})

it.scopedLive("a delete waits for another process's fork, and spares its history", () =>
  Effect.gen(function* () {
    const { url, home, other } = yield* twoRunners
    const commitFork = yield* other.hold(fork)
    const deleting = yield* Effect.fork(home.dispatch(remove))
    yield* Effect.all([untilBlocked(url), commitFork, Fiber.join(deleting)])

    expect(yield* testThread(other, "fork").prompts).toEqual(["alpha"])
    yield* home.verify
  }),
)

it.scopedLive("a fork waits for another process's delete, and then has no source", () =>
  Effect.gen(function* () {
    const { url, home, other } = yield* twoRunners
    const commitDelete = yield* home.hold(remove)
    const forking = yield* Effect.fork(Effect.flip(other.dispatch(fork)))
    yield* Effect.all([untilBlocked(url), commitDelete])

    expect(yield* Fiber.join(forking)).toMatchObject({ _tag: "ThreadNotFound", field: "sourceThreadId" })
    yield* home.verify
  }),
)

it.scopedLive("threads keep the order of their streams, whatever the order of their commits", () =>
  Effect.gen(function* () {
    const url = yield* freshDatabase
    yield* Effect.gen(function* () {
      const { write } = yield* openStore({ url, role: "runner" })
      yield* Effect.flip(write(Effect.zipRight(listStreams(["abandoned"]), Effect.fail("and leaves a gap"))))
      const commitFirst = yield* heldOpen(write, creating("first"))
      yield* Effect.zipRight(write(creating("second")), commitFirst)
    }).pipe(Effect.scoped)
    const order = sql(url, "SELECT id, position::int FROM threads ORDER BY position")
    const expected = [
      { id: "first", position: 2 },
      { id: "second", position: 3 },
    ]

    expect(yield* order).toEqual(expected)
    yield* rebuildStore(postgresLayer({ url, role: "alone" }))
    expect(yield* order).toEqual(expected)
    expect((yield* verifyStore(postgresLayer({ url, role: "reader" }))).mismatches).toEqual([])
  }),
)

it.scopedLive("a read sees one state throughout, and cannot write", () =>
  Effect.gen(function* () {
    const { read, write } = yield* openStore({ url: yield* freshDatabase, role: "alone" })
    expect(yield* read(Effect.all([readStreamIds, Effect.as(write(creating("t")), []), readStreamIds]))).toEqual([
      [],
      [],
      [],
    ])
    expect((yield* Effect.flip(read(creating("u")))).message).toContain("read-only")
  }),
)
