import { execFileSync } from "node:child_process"
import { expect, it } from "@effect/vitest"
import * as Deferred from "effect/Deferred"
import * as Effect from "effect/Effect"
import * as Fiber from "effect/Fiber"
import { WAIT_MS } from "../../../../test/patience.ts"
import { makeLocks, type WithLock } from "../../src/workspace/locks.ts"
import { keyOf, keysAround, placeAt } from "../../src/workspace/placeKeys.ts"
import { freshDatabase, openStore, sql, untilRow } from "../postgres/world.ts"
import { cutFolderLocks, IN_THIS_DATABASE, untilOneWaitsForFolder } from "./world.ts"

const on = (key: string) => ({ folder: key, key })

const twoRunners = Effect.gen(function* () {
  const url = yield* freshDatabase
  yield* Effect.scoped(openStore({ url, role: "runner" }))
  return { url, a: (yield* makeLocks(url))(100), b: (yield* makeLocks(url))(100) }
})

/** Returns once the lock is held, by work that cannot be interrupted. */
const hold = (withLock: WithLock, key: string) =>
  Effect.gen(function* () {
    const [held, done] = [yield* Effect.makeLatch(), yield* Effect.makeLatch()]
    const fiber = yield* Effect.fork(
      withLock(on(key), () => Effect.uninterruptible(Effect.zipRight(held.open, done.await))),
    )
    yield* held.await
    return { fiber, letGo: done.open }
  })

it.scopedLive("a folder's lock keeps out those around and inside it, and no other", () =>
  Effect.gen(function* () {
    const { url, a, b } = yield* twoRunners
    for (const key of ["/p/", "/p/q/", "/p/q/r/"]) {
      const { letGo } = yield* hold(a, "/p/q/")
      yield* b(on("/p/other/"), () => Effect.void)
      const waiter = yield* Effect.fork(b(on(key), () => Effect.void))
      yield* untilOneWaitsForFolder(url)
      yield* Effect.zipRight(letGo, Fiber.join(waiter))
    }
  }),
)

it.scopedLive("a lock keeps out the same runner's other work too, and a wait for one folder holds up no other", () =>
  Effect.gen(function* () {
    const { url, a, b } = yield* twoRunners
    const { letGo } = yield* hold(a, "/p/")
    const waiters = yield* Effect.forEach([a, b], (runner) => Effect.fork(runner(on("/p/q/"), () => Effect.void)))
    yield* untilOneWaitsForFolder(url)
    for (const runner of [a, b]) yield* runner(on("/other/"), () => Effect.void)

    expect(waiters.map((waiter) => waiter.unsafePoll())).toEqual([null, null])
    yield* Effect.zipRight(letGo, Fiber.joinAll(waiters))
  }),
)

it.scopedLive("a runner that always holds a lock inside a folder cannot starve one that waits for the folder", () =>
  Effect.gen(function* () {
    const { url, a, b } = yield* twoRunners
    const order: Array<string> = []
    const note = (name: string) => () => Effect.sync(() => order.push(name))
    const { letGo } = yield* hold(a, "/p/first/")
    const waiter = yield* Effect.fork(b(on("/p/"), note("waiter")))
    yield* untilOneWaitsForFolder(url)
    const latecomer = yield* Effect.fork(a(on("/p/second/"), note("latecomer")))
    yield* a(on("/other/"), () => Effect.void)
    yield* Effect.zipRight(letGo, Fiber.joinAll([waiter, latecomer]))

    expect(order).toEqual(["waiter", "latecomer"])
  }),
)

it.scopedLive("a wait that is interrupted leaves nothing locked", () =>
  Effect.gen(function* () {
    const { url, a, b } = yield* twoRunners
    const { letGo } = yield* hold(a, "/p/")
    const waiter = yield* Effect.fork(b(on("/p/"), () => Effect.void))
    yield* Effect.all([untilOneWaitsForFolder(url), Fiber.interrupt(waiter), letGo])

    yield* untilRow(url, `SELECT WHERE NOT EXISTS (SELECT FROM pg_locks WHERE ${IN_THIS_DATABASE} AND objsubid = 1)`)
  }),
)

it.scopedLive("a holder that is interrupted keeps the lock until its work has ended", () =>
  Effect.gen(function* () {
    const { url, a, b } = yield* twoRunners
    const { fiber, letGo } = yield* hold(a, "/p/")
    yield* Fiber.interruptFork(fiber)
    const waiter = yield* Effect.fork(b(on("/p/"), () => Effect.void))
    yield* untilOneWaitsForFolder(url)
    yield* Effect.zipRight(letGo, Fiber.join(waiter))
  }),
)

it.scopedLive("work whose lock is lost is stopped, though it cannot be interrupted, and no more is started", () =>
  Effect.gen(function* () {
    const { url, a } = yield* twoRunners
    const second = yield* Deferred.make<string, unknown>()
    const work = a(on("/p/"), ({ whileHeld }) =>
      whileHeld(Effect.zipRight(cutFolderLocks(url), Effect.never)).pipe(
        Effect.tapError(() => Effect.intoDeferred(whileHeld(Effect.succeed("ran")), second)),
        Effect.uninterruptible,
      ),
    )

    const lost = { _tag: "StorageFailed", message: expect.stringContaining("The lock on /p/ was lost") }
    expect(yield* Effect.flip(work)).toMatchObject(lost)
    expect(yield* Effect.flip(Deferred.await(second))).toMatchObject(lost)
    expect(yield* a(on("/p/"), () => Effect.succeed("again"))).toBe("again")
  }),
)

it.scopedLive("a lock outlasts its lease while the runner lives", () =>
  Effect.gen(function* () {
    const { url, a } = yield* twoRunners
    expect(yield* a(on("/p/"), () => Effect.as(sql(url, "SELECT pg_sleep(6)"), "held"))).toBe("held")
  }),
)

it.scopedLive("a runner that is paused past its lease lets go, and starts no work when it wakes", () =>
  Effect.gen(function* () {
    const { url, a } = yield* twoRunners
    const key = "SELECT pg_advisory_xact_lock(classid::bigint << 32 | objid::bigint) FROM pg_locks"
    const script = `
      const client = new (require("pg").Client)(process.argv[1])
      client.connect().then(() => client.query(process.argv[2])).then(() => client.end())`
    // This process stands still until another has got the same lock.
    const pause = () =>
      execFileSync(
        process.execPath,
        ["-e", script, url, `${key} WHERE ${IN_THIS_DATABASE} AND mode = 'ExclusiveLock'`],
        {
          timeout: WAIT_MS,
        },
      )
    let ran = false
    const work = a(on("/p/"), ({ whileHeld }) =>
      Effect.zipRight(Effect.sync(pause), whileHeld(Effect.sync(() => (ran = true)))),
    )

    expect((yield* Effect.flip(work)).message).toContain("was lost")
    expect(ran).toBe(false)
  }),
)

it("names a place in the shared folder alike wherever that is mounted", () => {
  const key = keyOf("/mnt/a/", { path: "/mnt/a/folders/x/", inData: true })

  expect(placeAt("/srv/b/", key)).toEqual({ path: "/srv/b/folders/x/", inData: true })
  expect(keysAround(key)).not.toContain(keyOf("/mnt/a/", { path: "/", inData: false }))
})
