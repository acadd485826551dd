import { expect, it } from "@effect/vitest"
import { withEcho } from "@heddle/testkit"
import { startPostgres } from "@heddle/testkit/postgres"
import * as Chunk from "effect/Chunk"
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import * as Queue from "effect/Queue"
import * as Stream from "effect/Stream"
import { ShellFeed } from "../../../core/src/engine/ShellFeed.ts"
import { Owners } from "../../../core/src/thread/Owners.ts"
import { postgresLayer } from "../../src/postgres/layer.ts"
import { postgresShellFeed } from "../../src/postgres/shellFeed.ts"
import { startRelay } from "./relay.ts"
import { creating, freshDatabase, heldOpen, openStore, sql } from "./world.ts"

/** The id of the next thread that a process of its own is told of. */
const listen = (url: string) =>
  Effect.gen(function* () {
    const layer = postgresShellFeed.pipe(
      Layer.provide(Owners.Default),
      Layer.provide(postgresLayer({ url, role: "reader" })),
    )
    const told = yield* Queue.unbounded<string>()
    yield* Context.get(yield* Layer.build(layer), ShellFeed).onChange(({ thread }) => told.unsafeOffer(thread.id))
    return Queue.take(told)
  })

it.scopedLive("tells once of each change since it was joined, when transactions commit out of order", () =>
  Effect.gen(function* () {
    const url = yield* freshDatabase
    const { write } = yield* openStore({ url, role: "runner" })
    yield* write(creating("before"))
    const next = yield* listen(url)
    const commitSlow = yield* heldOpen(write, creating("slow"))

    yield* write(creating("quick"))
    expect(yield* next).toBe("quick")
    yield* commitSlow
    expect(yield* next).toBe("slow")
    yield* write(creating("last"))
    expect(yield* next).toBe("last")
  }),
)

it.scopedLive("tells of what changed while its connection was down", () =>
  Effect.gen(function* () {
    const url = yield* freshDatabase
    const { write } = yield* openStore({ url, role: "runner" })
    const relay = yield* startRelay(url)
    const next = yield* listen(relay.url)
    relay.shut()
    yield* write(creating("unseen"))
    relay.reopen()

    expect(yield* next).toBe("unseen")
  }),
)

it.scopedLive("tells of a change whose transaction id was used before a crash", () =>
  Effect.gen(function* () {
    const postgres = yield* Effect.acquireRelease(
      Effect.promise(() => startPostgres({ fsync: false, settings: { wal_writer_delay: "10s" } })),
      ({ close }) => Effect.promise(close),
    )
    const { url } = postgres
    const { write } = yield* openStore({ url, role: "runner" })
    yield* sql(url, "BEGIN; SELECT pg_current_xact_id(); ROLLBACK;".repeat(50))
    const next = yield* listen(url)
    yield* Effect.promise(() => postgres.restart("immediate"))
    yield* write(creating("after"))

    expect(yield* next).toBe("after")
  }),
)

const twoRunners = Effect.gen(function* () {
  const url = yield* freshDatabase
  const relay = yield* startRelay(url)
  const runnerAt = (url: string) => {
    const [writer, reader] = ["runner", "reader"].map((role) => postgresLayer({ url, role }))
    return withEcho({ store: { writer, reader, shellFeed: postgresShellFeed } })
  }
  const [writer, watcher] = [yield* runnerAt(url), yield* runnerAt(relay.url)]
  const update = (threadId: string, fields: object) => writer.dispatch({ type: "thread.update", threadId, ...fields })
  /** So that one poll finds all of it. */
  const unwatched = (...steps) =>
    Effect.all([Effect.sync(relay.shut), ...steps, Effect.sync(relay.reopen)], { discard: true })
  return { writer, watcher, update, unwatched }
})

it.scopedLive("a subscriber gets a last row for each thread that left its filter elsewhere, and no stranger's", () =>
  Effect.gen(function* () {
    const { writer, watcher, update, unwatched } = yield* twoRunners
    for (const threadId of ["moved", "archived", "deleted"]) yield* writer.thread([], { threadId, projectId: "p" })
    for (const threadId of ["passing", "stranger"]) yield* writer.thread([], { threadId })
    const pull = Effect.map(yield* Stream.toPull(watcher.api["shell.subscribe"]({ projectId: "p" })), Chunk.toArray)
    expect(yield* pull).toHaveLength(3)

    yield* unwatched(
      update("stranger", { projectId: "q" }),
      update("moved", { projectId: "q" }),
      update("moved", { projectId: "r" }),
      writer.dispatch({ type: "thread.archive", threadId: "archived" }),
      writer.dispatch({ type: "thread.delete", threadId: "deleted" }),
      update("passing", { projectId: "p" }),
      update("passing", { projectId: "q" }),
    )
    expect((yield* pull).sort((a, b) => a.id.localeCompare(b.id))).toMatchObject([
      { id: "archived", archived: true },
      { id: "deleted", status: "deleted" },
      { id: "moved", projectId: "r" },
      { id: "passing", projectId: "q" },
    ])
  }),
)

it.scopedLive("a watched list is sent whole when a thread joins elsewhere, and in part when one changes", () =>
  Effect.gen(function* () {
    const { writer, watcher, update, unwatched } = yield* twoRunners
    const pull = Effect.map(yield* Stream.toPull(watcher.api["shell.watch"]({})), Chunk.toArray)
    expect(yield* pull).toMatchObject([{ type: "snapshot", threads: [] }])

    yield* unwatched(writer.thread([], { threadId: "t" }), update("t", { title: "First" }))
    expect(yield* pull).toMatchObject([{ type: "snapshot", threads: [{ title: "First" }] }])
    yield* update("t", { title: "Second" })
    expect(yield* pull).toMatchObject([{ type: "changes", threads: [{ title: "Second" }] }])
  }),
)
