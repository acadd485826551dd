import { join } from "node:path"
import { expect, it } from "@effect/vitest"
import * as Effect from "effect/Effect"
import * as Fiber from "effect/Fiber"
import * as Layer from "effect/Layer"
import { gitSnapshots } from "../../../core/src/workspace/git/layer.ts"
import { Snapshots } from "../../../core/src/workspace/Snapshots.ts"
import { commitAll, cutFolderLocks, read, startCluster, untilOneWaitsForFolder } from "./world.ts"

/** A runner has begun an isolated fork, and stalls before it looks at the new folder. */
const stalledFork = Effect.gen(function* () {
  const cluster = yield* startCluster({ shared: true })
  const { a, shared, project } = cluster
  const store = gitSnapshots({ directory: join(shared, "snapshots"), indexes: `${shared}-indexes`, exclude: [] })
  const real = yield* Effect.provide(Snapshots, store)
  const [stalled, woken] = [yield* Effect.makeLatch(), yield* Effect.makeLatch()]
  const fill = (...args) => Effect.zipRight(Effect.zipRight(stalled.open, woken.await), real.fill(...args))
  const slow = yield* cluster.start(shared, Layer.succeed(Snapshots, { ...real, fill }))
  yield* Effect.addFinalizer(() => woken.open)

  yield* a.create("source", project)
  yield* a.edit("source", { a: "1" })
  const forking = yield* Effect.fork(Effect.either(slow.isolate("source", "fork")))
  yield* stalled.await
  return { ...cluster, wake: Effect.zipRight(woken.open, Fiber.join(forking)) }
})

it.scopedLive("a runner that wakes in an isolated fork leaves the folder to the one that has made it since", () =>
  Effect.gen(function* () {
    const { b, url, wake } = yield* stalledFork
    yield* cutFolderLocks(url)
    yield* b.isolate("source", "fork")
    const folder = yield* b.edit("fork", { a: "2", b: "2" })

    expect(yield* wake).toMatchObject({ left: { _tag: "StorageFailed" } })
    expect(read(folder)).toEqual({ a: "2", b: "2" })
  }),
)

it.scopedLive("a runner that waited to make a fork's folder does not replace one that has a thread by then", () =>
  Effect.gen(function* () {
    const { b, url, wake } = yield* stalledFork
    const second = yield* Effect.fork(Effect.flip(b.isolate("source", "fork")))
    yield* Effect.raceFirst(untilOneWaitsForFolder(url), second.await)

    expect(yield* wake).toMatchObject({ right: { threadId: "fork" } })
    expect((yield* Fiber.join(second)).message).toContain('Another runner has made thread "fork"')
    expect(read(yield* b.edit("fork"))).toEqual({ a: "1" })
  }),
)

it.scopedLive("more isolated forks than a runner makes at a time all get their repository's", () =>
  Effect.gen(function* () {
    const { a, project } = yield* startCluster({ shared: true })
    commitAll(project, { a: "1" })
    yield* a.create("source", project)
    yield* a.edit("source")
    const ids = Array.from({ length: 17 }, (_, index) => `fork-${index}`)
    yield* Effect.forEach(ids, (id) => a.isolate("source", id), { concurrency: "unbounded" })

    expect((yield* a.api["shell.get"]({})).threads).toHaveLength(18)
  }),
)
