import { describe, expect, it } from "@effect/vitest"
import { nextStore, scratchFolder } from "@heddle/testkit"
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import * as Layer from "effect/Layer"
import { Database } from "../../src/store/Database.ts"
import { readStreamIds } from "../../src/store/log/events.ts"
import { readThread } from "../../src/store/views/threads.ts"
import { Owners } from "../../src/thread/Owners.ts"
import { storeOf } from "./access.ts"

/** An engine's owners on the store, which may have other writers. */
const ownersOn = (database) =>
  Effect.gen(function* () {
    const owners = Context.get(
      yield* Layer.build(Layer.fresh(Layer.provide(Owners.Default, Layer.succeed(Database, database)))),
      Owners,
    )
    const submit = (threadId: string, input, commandId = input.type) =>
      owners.lock(threadId)(owners.submit(threadId, input, { commandId, fingerprint: "f" }))
    const create = (threadId: string) =>
      submit(threadId, { type: "create", command: { threadId, modelSelection: { instanceId: "echo" } } })
    return { owners, submit, create }
  })

const open = Effect.gen(function* () {
  const store = storeOf({ store: yield* nextStore, data: yield* scratchFolder })
  const database = Context.get(yield* Layer.build(store.writer), Database)
  const counts = { transactions: 0, published: 0 }
  const counted = <A>(work: Effect.Effect<A>) =>
    Effect.zipRight(
      Effect.sync(() => counts.transactions++),
      database.write(work),
    )
  const own = yield* ownersOn({ ...database, write: counted })
  yield* own.owners.onCommit(() => (counts.published += 1))
  return { store, database, read: database.read, counts, ...own }
})

describe("concurrent writes", () => {
  it.scoped("share one transaction", () =>
    Effect.gen(function* () {
      const { read, owners, create, counts } = yield* open
      const threadIds = Array.from({ length: 40 }, (_, index) => `thread ${index}`)
      for (const threadId of threadIds) {
        owners.hold(threadId)
        yield* owners.load(threadId, "create")
      }
      yield* Effect.forEach(threadIds, create, { concurrency: "unbounded" })

      expect(counts).toEqual({ transactions: 1, published: 40 })
      expect(yield* read(readStreamIds)).toEqual(threadIds)
    }),
  )

  it.scoped("do not fail with a bad one among them", () =>
    Effect.gen(function* () {
      const { database, read, owners, create } = yield* open
      for (const threadId of ["a", "taken", "b"]) {
        owners.hold(threadId)
        yield* owners.load(threadId, "create")
      }
      yield* (yield* ownersOn(database)).create("taken")
      const results = yield* Effect.all(["a", "taken", "b"].map(create), { concurrency: "unbounded", mode: "either" })

      expect(results.map(Either.isRight)).toEqual([true, false, true])
      expect(yield* read(readStreamIds)).toEqual(["taken", "a", "b"])
    }),
  )
})

it.scoped("a write that fails at its last step stores and publishes nothing, and tells the cause", () =>
  Effect.gen(function* () {
    const { store, read, create, counts } = yield* open
    yield* store.failingInserts("receipts")

    expect(yield* Effect.flip(create("t"))).toMatchObject({
      _tag: "StorageFailed",
      message: expect.stringContaining("disk is full"),
    })
    expect([yield* read(readStreamIds), yield* read(readThread("t")), counts.published]).toEqual([[], null, 0])
  }),
)

it.scoped("a fork of a thread that has been deleted is not stored", () =>
  Effect.gen(function* () {
    const { read, submit, create } = yield* open
    const { thread: source } = yield* create("t")
    yield* submit("t", { type: "delete", continued: [] })
    const fork = submit("fork", { type: "fork", command: { targetThreadId: "fork" }, source, point: null })

    expect((yield* Effect.flip(fork))._tag).toBe("StorageFailed")
    expect(yield* read(readStreamIds)).toEqual(["t"])
  }),
)

it.scoped("an owner that nobody holds keeps no state, even after a step that wrote nothing", () =>
  Effect.gen(function* () {
    const { database, owners, create } = yield* open
    yield* create("t")
    yield* owners.submitReport("t", { type: "restore_reverted" })
    yield* (yield* ownersOn(database)).submit("t", { type: "archive" })

    expect((yield* owners.current("t")).archived).toBe(true)
  }),
)

it.scoped("a command finds its thread although streamed text failed to be saved during its read", () =>
  Effect.gen(function* () {
    const { store, database } = yield* open
    let meanwhile = Effect.void
    const read = (work) => Effect.zipLeft(database.read(work), Effect.ignore(meanwhile))
    const { owners, create } = yield* ownersOn({ ...database, read })
    owners.hold("t")
    const { thread } = yield* create("t")
    yield* store.failingInserts("partials")
    meanwhile = owners.savePartials("t", [{ threadId: "t", itemId: "reply", start: 0, text: "Hi" }])

    expect((yield* owners.lock("t")(owners.load("t", "interrupt"))).thread).toEqual(thread)
    expect(yield* owners.current("t")).toEqual(thread)
  }),
)

describe("an owner with a stale state", () => {
  const overtaken = Effect.gen(function* () {
    const { database, read, owners, submit, create } = yield* open
    owners.hold("t")
    yield* create("t")
    const { thread } = yield* (yield* ownersOn(database)).submit("t", { type: "archive" })
    return { submit, current: thread, stored: read(readThread("t")) }
  })
  const message = { type: "message", command: { text: "Hello" }, attachments: [], takesSteer: false }

  it.scoped("is fenced, and then loads the state again", () =>
    Effect.gen(function* () {
      const { submit, current, stored } = yield* overtaken

      expect((yield* Effect.flip(submit("t", message)))._tag).toBe("StorageFailed")
      expect(yield* stored).toEqual(current)
      expect((yield* Effect.flip(submit("t", message)))._tag).toBe("ThreadArchived")
    }),
  )

  it.scoped("cannot put that state back with a command that has no events", () =>
    Effect.gen(function* () {
      const { submit, current, stored } = yield* overtaken
      yield* submit("t", { type: "unarchive" })

      expect(yield* stored).toEqual(current)
    }),
  )
})

describe("output that its run does not wait for", () => {
  const running = Effect.gen(function* () {
    const world = yield* open
    const { owners, create, submit } = world
    owners.hold("t")
    yield* create("t")
    yield* submit("t", { type: "message", command: { text: "Hello" }, attachments: [], takesSteer: false })
    const heard = []
    owners.onThread("t", (news) => heard.push(news.type))
    const progress = { type: "add_item", status: "running", body: { type: "assistant_message", text: "" } }
    const how = { mayGoOn: () => true, onLost: () => heard.push("lost") }
    const startReply = Effect.map(
      owners.record("t", { type: "progress", runId: "t:run:1", progress }, how),
      ({ events }) => owners.publishDelta("t", events[0].data.itemId, "Hi"),
    )
    return { ...world, heard, startReply }
  })

  it.scoped("shares a commit, and is published after it with its deltas in order", () =>
    Effect.gen(function* () {
      const { owners, counts, heard, startReply } = yield* running
      const before = counts.transactions
      yield* Effect.all([startReply, startReply])
      expect(heard).toEqual([])

      yield* owners.settled("t")
      expect([heard, counts.transactions - before]).toEqual([["commit", "delta", "commit", "delta"], 1])
    }),
  )

  it.scoped("is dropped with all that followed it if it cannot be stored, and the run is told", () =>
    Effect.gen(function* () {
      const { store, read, owners, heard, startReply } = yield* running
      const stored = yield* read(readThread("t"))
      yield* store.failingInserts("items")
      yield* Effect.all([startReply, startReply, owners.settled("t")])

      expect([heard, yield* owners.current("t"), owners.liveText("t:run:1:item:1")]).toEqual([
        ["lost"],
        stored,
        undefined,
      ])
    }),
  )
})
