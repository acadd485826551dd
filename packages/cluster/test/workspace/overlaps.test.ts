import { mkdirSync, symlinkSync } from "node:fs"
import { join } from "node:path"
import { expect, it } from "@effect/vitest"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import { gitSnapshots } from "../../../core/src/workspace/git/layer.ts"
import { Snapshots } from "../../../core/src/workspace/Snapshots.ts"
import { sql } from "../postgres/world.ts"
import { commitAll, cutFolderLocks, read, startCluster } from "./world.ts"

it.scopedLive("runs that overlap on two runners dispute only what changed while both ran", () =>
  Effect.gen(function* () {
    const { a, b, project, url } = yield* startCluster({ shared: true })
    yield* Effect.all([a.create("x'\\", project), b.create("y", project)])
    const x = yield* a.begin("x'\\")
    x.write({ a: "x" })
    const y = yield* b.begin("y")
    y.write({ b: "y" })
    yield* y.end
    x.write({ c: "x" })
    yield* x.end

    const conflict = { _tag: "RollbackConflict", paths: ["b"] }
    expect(yield* a.refuses(a.thread("x'\\").rollback({ toRun: 0 }))).toMatchObject(conflict)
    expect(yield* b.refuses(b.thread("y").rollback({ toRun: 0 }))).toMatchObject(conflict)
    expect(read(project)).toEqual({ a: "x", b: "y", c: "x" })
    expect(yield* sql(url, "SELECT * FROM occupants")).toEqual([])
  }),
)

it.scopedLive("runs that follow one another roll back freely, on either runner", () =>
  Effect.gen(function* () {
    const { a, b, project } = yield* startCluster({ shared: true })
    yield* Effect.all([a.create("x", project), b.create("y", project)])
    yield* a.edit("x", { a: "x" })
    yield* b.edit("y", { b: "y" })
    yield* b.thread("x").rollback({ toRun: 0 })

    expect(read(project)).toEqual({ b: "y" })
  }),
)

it.scopedLive("a rollback spares a run on another runner, in a folder inside or around its own", () =>
  Effect.gen(function* () {
    const { a, b, project } = yield* startCluster({ shared: true })
    mkdirSync(join(project, "it's"))
    yield* Effect.all([a.create("outer", project), b.create("inner", join(project, "it's"))])
    yield* a.edit("outer", { top: "1", "it's/a": "1" })
    yield* b.edit("inner", { b: "1" })

    const inner = yield* b.begin("inner")
    expect(yield* a.refuses(a.thread("outer").rollback({ toRun: 0 }))).toMatchObject({ paths: ["it's/a"] })
    yield* inner.end
    yield* a.begin("outer")
    expect(yield* b.refuses(b.thread("inner").rollback({ toRun: 0 }))).toMatchObject({ paths: ["b"] })
  }),
)

it.scopedLive("a run stays a neighbour until a new owner ends it, with the files that it left", () =>
  Effect.gen(function* () {
    const { a, b, project, start } = yield* startCluster({ shared: true })
    yield* Effect.all([a.create("x", project), b.create("y", project)])
    yield* b.edit("y", { b: "y" })
    const x = yield* a.begin("x")
    x.write({ a: "x" })
    expect(yield* b.refuses(b.thread("y").rollback({ toRun: 0 }))).toMatchObject({ paths: ["b"] })

    const heir = yield* start()
    expect((yield* heir.thread("x").get).checkpoints.at(-1)?.files).toEqual([{ path: "a", kind: "added" }])
    yield* b.thread("y").rollback({ toRun: 0 })
    expect(read(project)).toEqual({ a: "x" })
  }),
)

it.scopedLive("a fork and its source meet in their private folder, wherever each runner has mounted it", () =>
  Effect.gen(function* () {
    const { a, shared, start } = yield* startCluster({ shared: true })
    symlinkSync(shared, `${shared}-link`)
    const b = yield* start(`${shared}-link`)
    yield* a.create("source")
    const folder = yield* a.edit("source", { a: "1" })
    yield* b.thread("source").fork({ id: "fork" })
    const fork = yield* b.begin("fork")

    expect(read(fork.folder)).toEqual({ a: "1" })
    expect(folder.startsWith(join(shared, "folders"))).toBe(true)
    expect(yield* a.refuses(a.thread("source").rollback({ toRun: 0 }))).toMatchObject({ paths: ["a"] })
  }),
)

it.scopedLive("two runners fork one repository at once, and either merges", () =>
  Effect.gen(function* () {
    const { a, b, project } = yield* startCluster({ shared: true })
    commitAll(project, { a: "1" })
    yield* a.create("source", project)
    // All of these ids give the same branch name.
    const ids = ["fork", "Fork", "FORK", "fork!"]
    yield* Effect.forEach(ids, (id, at) => (at % 2 === 0 ? a : b).isolate("source", id), { concurrency: "unbounded" })
    const branches = yield* Effect.forEach(ids, (id) => Effect.map(a.thread(id).get, ({ thread }) => thread.branch))
    expect(branches.sort()).toEqual(["heddle/fork", "heddle/fork-2", "heddle/fork-3", "heddle/fork-4"])

    yield* b.edit("fork", { b: "2" })
    yield* a.dispatch({ type: "thread.merge_back", sourceThreadId: "fork", targetThreadId: "source", files: true })
    expect((yield* b.api["thread.diff"]({ threadId: "source" })).files).toMatchObject([{ path: "b", kind: "added" }])
  }),
)

/** A runner that loses its folders' locks just after the first such operation, which then never returns. */
const losingLocksIn = (operation: "capture" | "apply") =>
  Effect.gen(function* () {
    const cluster = yield* startCluster({ shared: true })
    const { url, shared } = cluster
    const store = gitSnapshots({ directory: join(shared, "snapshots"), indexes: `${shared}-indexes`, exclude: [] })
    const real = yield* Effect.provide(Snapshots, store)
    let calls = 0
    const lose = (name: string) =>
      Effect.when(Effect.zipRight(cutFolderLocks(url), Effect.never), () => name === operation && ++calls === 1)
    const snapshots = Layer.succeed(Snapshots, {
      ...real,
      capture: (folder) => Effect.zipLeft(real.capture(folder), lose("capture")),
      apply: (folder, step) => Effect.zipLeft(real.apply(folder, step), lose("apply")),
    })
    return { ...cluster, loser: yield* cluster.start(shared, snapshots) }
  })

it.scopedLive("a restore that loses its lock stops, and is reverted under a new one", () =>
  Effect.gen(function* () {
    const { b, loser, project } = yield* losingLocksIn("apply")
    yield* loser.create("x", project)
    yield* loser.edit("x", { a: "1" })

    expect(yield* Effect.flip(loser.thread("x").rollback({ toRun: 0 }))).toMatchObject({ _tag: "StorageFailed" })
    expect(read(project)).toEqual({})
    yield* b.edit("x")
    expect(read(project)).toEqual({ a: "1" })
    expect(yield* b.thread("x").statuses).toEqual(["completed", "completed"])
  }),
)

it.scopedLive("a first snapshot that loses its lock is taken again", () =>
  Effect.gen(function* () {
    const { loser, project } = yield* losingLocksIn("capture")
    yield* loser.create("x", project)
    yield* loser.edit("x", { a: "1" })

    expect((yield* loser.thread("x").get).checkpoints.at(-1)?.files).toEqual([{ path: "a", kind: "added" }])
  }),
)

it.scopedLive("a command that loses its lock only with its commit is answered as stored", () =>
  Effect.gen(function* () {
    const { a, url, project } = yield* startCluster({ shared: true })
    yield* a.create("x", project)
    yield* a.edit("x", { a: "1" })
    yield* sql(
      url,
      `CREATE FUNCTION cut() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
        PERFORM pg_terminate_backend(pid, 5000) FROM pg_stat_activity
        WHERE datname = current_database() AND application_name = 'heddle-folders';
        RETURN NULL;
      END $$;
      CREATE TRIGGER cut AFTER INSERT ON receipts EXECUTE FUNCTION cut()`,
    )

    expect(yield* a.isolate("x", "fork")).toMatchObject({ threadId: "fork" })
    const rollback = { type: "checkpoint.rollback", threadId: "x", checkpointId: "x:checkpoint:0" } as const
    expect(yield* a.dispatch(rollback)).toMatchObject({ threadId: "x" })
    expect(read(project)).toEqual({})
  }),
)
