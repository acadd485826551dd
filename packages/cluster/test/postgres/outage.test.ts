import { describe, expect, it } from "@effect/vitest"
import { withEcho } from "@heddle/testkit"
import { startPostgres } from "@heddle/testkit/postgres"
import * as Effect from "effect/Effect"
import * as Fiber from "effect/Fiber"
import * as Schedule from "effect/Schedule"
import { query } from "../../../core/src/store/Database.ts"
import { readStreamIds } from "../../../core/src/store/log/events.ts"
import { ROLE_LOCK } from "../../src/postgres/locks.ts"
import { postgresAt } from "./access.ts"
import { startRelay } from "./relay.ts"
import { creating, freshDatabase, heldOpen, openStore, refusalOf, sql, untilRow } from "./world.ts"

const eventually = Effect.retry(Schedule.spaced("20 millis"))

const behindRelay = (patienceMs?: number) =>
  Effect.gen(function* () {
    const url = yield* freshDatabase
    const relay = yield* startRelay(url)
    const store = yield* openStore({ url: relay.url, role: "alone", patienceMs })
    /** Nothing but the store's own care keeps this from being stored twice. */
    const note = store.write(query((sql) => sql`INSERT INTO epoch VALUES ('once')`))
    return { ...store, url, relay, note, notes: Effect.map(sql(url, "TABLE epoch"), (rows) => rows.length) }
  })

describe("a write whose connection is lost is stored once", () => {
  it.scopedLive("if only the answer to its COMMIT was lost", () =>
    Effect.gen(function* () {
      const { relay, note, notes, url } = yield* behindRelay()
      const sent = Effect.unsafeMakeLatch()
      relay.on("INSERT INTO epoch", ({ server, chunk }) => server.write(chunk, () => sent.unsafeOpen()))
      const writing = yield* Effect.fork(note)
      yield* Effect.zipRight(sent.await, untilRow(url, "TABLE epoch"))
      relay.shut()
      relay.reopen()

      yield* Fiber.join(writing)
      expect(yield* notes).toBe(1)
    }),
  )

  it.scopedLive("if it never arrived, or arrives after it was given up", () =>
    Effect.gen(function* () {
      const { relay, note, notes } = yield* behindRelay()
      let arrive = Effect.dieMessage("The write was not held back")
      relay.on("INSERT INTO epoch", ({ client, server, chunk }) => {
        client.destroy()
        arrive = Effect.async((resume) => void server.end(chunk).once("close", () => resume(Effect.void)))
      })
      yield* note
      expect(yield* notes).toBe(1)
      yield* arrive
      expect(yield* notes).toBe(1)
    }),
  )

  it.scopedLive("if its connection falls silent", () =>
    Effect.gen(function* () {
      const { relay, note, notes } = yield* behindRelay(2000)
      relay.on("INSERT INTO epoch", ({ server, chunk }) => server.write(chunk))
      yield* note
      expect(yield* notes).toBe(1)
    }),
  )
})

it.scopedLive("a write in doubt outwaits an outage that fails reads, and gives up only when the engine stops", () =>
  Effect.gen(function* () {
    const { relay, note, read, windDown } = yield* behindRelay(2000)
    relay.on("INSERT INTO epoch", relay.shut)
    const writing = yield* Effect.fork(note)
    const failure = yield* eventually(Effect.flip(read(readStreamIds)))
    expect(failure.message).toContain("Cannot reach the PostgreSQL database")
    expect(writing.unsafePoll()).toBe(null)

    yield* windDown
    expect((yield* Effect.flip(Fiber.join(writing))).message).toContain("cannot tell whether this was stored")
  }),
)

it.scopedLive("a statement may take longer than a connection may be silent", () =>
  Effect.gen(function* () {
    const { read } = yield* openStore({ url: yield* freshDatabase, role: "alone", patienceMs: 2000 })
    expect(yield* read(query((sql) => sql`SELECT 1 AS one FROM pg_sleep(4.5)`))).toEqual([{ one: 1 }])
  }),
)

it.scopedLive("one that has lost its lock to another writes nothing, even before it knows", () =>
  Effect.gen(function* () {
    const { relay, note, notes, url } = yield* behindRelay(2000)
    const lost = Effect.unsafeMakeLatch()
    // The lock's connection ends at the server, and seems alive to its owner.
    relay.on("SELECT 1\0", ({ server }) => server.end(() => lost.unsafeOpen()))
    yield* lost.await
    yield* Effect.scoped(
      Effect.gen(function* () {
        yield* openStore({ url, role: "alone" })
        expect((yield* Effect.flip(note))._tag).toBe("StorageFailed")
        expect(yield* notes).toBe(0)
      }),
    )
    yield* eventually(note)
    expect(yield* notes).toBe(1)
  }),
)

it.scopedLive("a write that stalls loses its locks", () =>
  Effect.gen(function* () {
    const url = yield* freshDatabase
    const [paused, other] = yield* Effect.replicateEffect(openStore({ url, role: "runner" }), 2)
    const resume = yield* heldOpen(paused.write, creating("t", "stalled"))
    yield* other.write(creating("t", "other"))

    expect((yield* Effect.flip(resume))._tag).toBe("StorageFailed")
    expect(yield* sql(url, "SELECT project_id FROM threads")).toEqual([{ project_id: "other" }])
  }),
)

it.scopedLive("a full disk is named, and nothing is stored", () =>
  Effect.gen(function* () {
    const url = yield* freshDatabase
    const { read, write } = yield* openStore({ url, role: "alone" })
    yield* sql(
      url,
      `CREATE FUNCTION fill() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN RAISE disk_full; END $$;
      CREATE TRIGGER fill BEFORE INSERT ON threads EXECUTE FUNCTION fill()`,
    )
    expect((yield* Effect.flip(write(creating("t")))).message).toMatch(/^The disk of the PostgreSQL .* is full/)
    expect(yield* read(readStreamIds)).toEqual([])
  }),
)

it.scopedLive("the engine goes on after PostgreSQL restarts or crashes, and has its lock again", () =>
  Effect.gen(function* () {
    const postgres = yield* Effect.acquireRelease(
      Effect.promise(() => startPostgres({ fsync: false })),
      ({ close }) => Effect.promise(close),
    )
    const { url } = postgres
    const heddle = yield* withEcho({ store: postgresAt(url) })
    const thread = yield* heddle.thread(["before"])
    for (const mode of ["fast", "immediate"] as const) {
      yield* Effect.promise(() => postgres.restart(mode))
      yield* untilRow(url, `SELECT 1 FROM pg_locks WHERE (classid, objid) = (${ROLE_LOCK}) AND granted`)
      expect((yield* thread.send(mode)).status).toBe("completed")
      expect((yield* refusalOf({ url, role: "alone" }))._tag).toBe("DataFolderLocked")
    }
    expect(yield* thread.prompts).toEqual(["before", "fast", "immediate"])
    yield* heddle.verify
  }),
)
