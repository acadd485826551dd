import { join } from "node:path"
import { expect, it } from "@effect/vitest"
import { engineLayer, Heddle } from "@heddle/core"
import { scratchFolder } from "@heddle/testkit"
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Fiber from "effect/Fiber"
import * as Layer from "effect/Layer"
import * as Logger from "effect/Logger"
import * as LogLevel from "effect/LogLevel"
import * as Stream from "effect/Stream"
import { query } from "../../../core/src/store/Database.ts"
import { readStreamIds } from "../../../core/src/store/log/events.ts"
import { echoProvider } from "../../../providers/src/echo/index.ts"
import { openOnPostgres } from "../../src/open.ts"
import { commitAll } from "../workspace/world.ts"
import { startRelay } from "./relay.ts"
import { creating, freshDatabase, heldOpen, openStore, untilRow } from "./world.ts"

const all = { concurrency: "unbounded" } as const

const untilWaiting = (url: string, count: number) =>
  untilRow(
    url,
    `SELECT FROM pg_stat_activity WHERE datname = current_database() AND wait_event_type = 'Lock' HAVING count(*) = ${count}`,
  )

/** Starts reads until three of them wait for a table, each on a connection. Gives the effect that lets them end. */
const blockReads = (url: string, read: Effect.Effect<unknown, unknown>) =>
  Effect.gen(function* () {
    const { write } = yield* openStore({ url, role: "runner" })
    const lock = query((sql) => sql`SET LOCAL idle_in_transaction_session_timeout = 0`).pipe(
      Effect.zipRight(query((sql) => sql`LOCK blobs`)),
    )
    const unlock = yield* heldOpen(write, lock)
    const reads = yield* Effect.forEach([1, 2, 3], (count) => Effect.tap(Effect.fork(read), untilWaiting(url, count)))
    return Effect.zipRight(unlock, Fiber.joinAll(reads))
  })

it.scopedLive("a runner does all kinds of work at once on eight connections", () =>
  Effect.gen(function* () {
    const url = yield* freshDatabase
    const relay = yield* startRelay(url)
    const [project, data] = [yield* scratchFolder, join(yield* scratchFolder, "data")]
    commitAll(project, { a: "1" })
    const cluster = { address: { host: "127.0.0.1", port: 0 }, drain: 0 }
    const { engineOptions } = yield* openOnPostgres({ url: relay.url, cluster })
    const engine = yield* Layer.build(engineLayer({ ...engineOptions, data, providers: [echoProvider] }))
    const api = Context.get(engine, Heddle)
    const dispatch = (command) => api.dispatch({ commandId: crypto.randomUUID(), ...command })
    yield* Effect.forkScoped(Stream.runDrain(api["shell.subscribe"]({})))

    const work = (threadId: string, index: number) =>
      Effect.gen(function* () {
        const place = [{ worktreePath: project, workspace: "isolated" }, { worktreePath: project }][index % 8]
        yield* dispatch({ type: "thread.create", threadId, modelSelection: { instanceId: "echo" }, ...place })
        yield* dispatch({ type: "message.dispatch", threadId, text: "hello" })
        const { lastRun } = yield* api["thread.wait"]({ threadId })
        yield* Effect.all([api["thread.get"]({ threadId }), api["threads.search"]({ query: "hello" })], all)
        if (index % 8 === 2) yield* dispatch({ type: "thread.delete", threadId })
        return lastRun?.outcome
      })
    const threadIds = Array.from({ length: 32 }, (_, index) => `thread-${index}`)
    const unblock = yield* blockReads(url, Effect.flip(api["blob.read"]({ id: "none" })))
    const working = yield* Effect.fork(Effect.forEach(threadIds, work, all))
    yield* untilRow(url, "SELECT FROM claims HAVING count(*) = 32")
    yield* unblock

    expect(yield* Fiber.join(working)).toEqual(threadIds.map(() => "completed"))
    expect(relay.mostOpen()).toBeLessThanOrEqual(8)
  }).pipe(Logger.withMinimumLogLevel(LogLevel.Warning)),
)

it.scopedLive("a write goes on while reads have all the connections that they may", () =>
  Effect.gen(function* () {
    const url = yield* freshDatabase
    const { read, write } = yield* openStore({ url, role: "runner" })
    const unblock = yield* blockReads(url, read(query((sql) => sql`SELECT id FROM blobs`)))
    const fourth = yield* Effect.fork(read(readStreamIds))
    yield* write(creating("t"))
    yield* unblock

    expect(yield* Fiber.join(fourth)).toEqual(["t"])
  }),
)

it.scopedLive("reads share a transaction only if they have to wait, and one's failure is its own", () =>
  Effect.gen(function* () {
    const { read } = yield* openStore({ url: yield* freshDatabase, role: "alone" })
    const began = read(query((sql) => sql`SELECT pg_backend_pid() || ' ' || now() AS transaction`))
    const transactions = yield* Effect.all(Effect.replicate(began, 10), all)
    expect(new Set(transactions.map(([{ transaction }]) => transaction)).size).toBe(4)

    const faulty = Effect.flip(read(query((sql) => sql`SELECT 1 / 0`)))
    const [, , , failure, ids] = yield* Effect.all([began, began, began, faulty, read(readStreamIds)], all)
    expect([failure.message, ids]).toEqual([expect.stringContaining("division by zero"), []])
  }),
)
