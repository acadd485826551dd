import { cpSync, existsSync, mkdirSync, renameSync, rmSync } from "node:fs"
import { hostname } from "node:os"
import { join } from "node:path"
import { describe, expect, it } from "@effect/vitest"
import { checkpointIdFor } from "@heddle/contracts"
import * as Effect from "effect/Effect"
import { sql } from "../postgres/world.ts"
import { noticesOf, read, startCluster, write } from "./world.ts"

const apart = Effect.tap(startCluster({ shared: false }), ({ a }) => a.create("t"))

describe("a private folder on another runner", () => {
  it.scopedLive("that holds files fails the run, which goes on once the thread has another folder", () =>
    Effect.gen(function* () {
      const { a, b, project } = yield* apart
      yield* a.edit("t", { a: "1" })

      expect(yield* b.cannotReach("t")).toContain(`${a.data} on ${hostname()}`)
      expect(existsSync(join(b.data, "folders"))).toBe(false)
      expect(read(yield* a.edit("t"))).toEqual({ a: "1" })
      yield* b.dispatch({ type: "thread.update", threadId: "t", worktreePath: project })
      expect(yield* b.edit("t")).toBe(project)
    }),
  )

  it.scopedLive("is made again while it is empty, and the stale one is not used after that", () =>
    Effect.gen(function* () {
      const { a, b } = yield* apart
      const stale = yield* a.edit("t")
      yield* b.edit("t")
      yield* a.edit("t")
      yield* b.edit("t", { b: "1" })

      expect(existsSync(stale)).toBe(true)
      expect(yield* a.cannotReach("t")).toContain(b.data)
    }),
  )

  it.scopedLive("is not empty if it holds only what snapshots leave out", () =>
    Effect.gen(function* () {
      const { a, b } = yield* apart
      yield* a.edit("t", { ".git/HEAD": "1" })

      expect((yield* a.thread("t").get).checkpoints.at(-1)?.files).toEqual([])
      yield* b.cannotReach("t")
    }),
  )

  it.scopedLive("is not empty once a merge has filled it", () =>
    Effect.gen(function* () {
      const { a, b } = yield* apart
      yield* a.isolate("t", "fork")
      yield* a.edit("fork", { a: "1" })
      yield* a.dispatch({ type: "thread.merge_back", sourceThreadId: "fork", targetThreadId: "t", files: true })

      yield* b.cannotReach("t")
      yield* b.cannotReach("fork")
    }),
  )

  it.scopedLive("is out of a fork's reach from the source's first tool call", () =>
    Effect.gen(function* () {
      const { a, b } = yield* apart
      yield* b.thread("t").fork({ id: "fork" })
      const turn = yield* a.begin("t")
      yield* turn.callTool
      yield* b.cannotReach("fork")
      yield* turn.end

      expect(read(yield* b.edit("fork"))).toEqual({})
    }),
  )

  it.scopedLive("belongs to the first of two runs that fill it at once, and the other says so", () =>
    Effect.gen(function* () {
      const { a, b } = yield* apart
      yield* b.thread("t").fork({ id: "fork" })
      const [first, second] = [yield* a.begin("t"), yield* b.begin("fork")]
      first.write({ a: "1" })
      second.write({ b: "1" })
      yield* first.end
      const fork = yield* second.end

      expect(noticesOf(fork).files_not_captured).toContain(`stays in ${second.folder}`)
      expect(fork.checkpoints.at(-1)?.status).toBe("conversation_only")
      yield* b.cannotReach("fork")
      yield* a.thread("t").rollback({ toRun: 0 })
      expect([read(first.folder), read(second.folder)]).toEqual([{}, { b: "1" }])
    }),
  )

  it.scopedLive("is reached once that runner's folders are copied to a shared one", () =>
    Effect.gen(function* () {
      const { a, shared, start } = yield* apart
      yield* a.edit("t", { a: "1" })
      const c = yield* start(shared)
      yield* c.cannotReach("t")
      for (const name of ["homes", "folders", "snapshots"])
        cpSync(join(a.data, name), join(shared, name), { recursive: true })

      const folder = yield* c.edit("t")
      expect(read(folder)).toEqual({ a: "1" })
      yield* c.thread("t").rollback({ toRun: 0 })
      expect(read(folder)).toEqual({})
    }),
  )
})

describe("a shared folder", () => {
  it.scopedLive("that is no longer mounted fails runs in private folders, until it is back", () =>
    Effect.gen(function* () {
      const { a, project, shared } = yield* startCluster({ shared: true })
      yield* Effect.all([a.create("used"), a.create("new"), a.create("own", project)])
      yield* a.edit("used", { a: "1" })
      renameSync(shared, `${shared}-away`)
      mkdirSync(shared)
      for (const id of ["used", "new"]) expect(yield* a.cannotReach(id)).toContain("Mount it again")
      expect(read(shared)).toEqual({})
      yield* a.edit("own", { a: "1" })
      expect(noticesOf(yield* a.thread("own").get).files_not_captured).toContain("Mount it again")

      rmSync(shared, { recursive: true })
      renameSync(`${shared}-away`, shared)
      expect(read(yield* a.edit("used"))).toEqual({ a: "1" })
    }),
  )

  it.scopedLive("that has lost a private folder with files does not get an empty one", () =>
    Effect.gen(function* () {
      const { a, b } = yield* startCluster({ shared: true })
      yield* a.create("t")
      const folder = yield* a.edit("t", { a: "1" })
      rmSync(folder, { recursive: true })

      expect(yield* b.cannotReach("t")).toContain(`is not at ${folder}`)
      expect(existsSync(folder)).toBe(false)
    }),
  )
})

describe("a run that another runner ends", () => {
  it.scopedLive("has changed nothing if its folder was empty and it called no tool", () =>
    Effect.gen(function* () {
      const { a, start } = yield* apart
      yield* a.begin("t")
      const heir = yield* start()
      const ended = yield* heir.thread("t").get

      expect(Object.keys(noticesOf(ended))).toEqual(["crashed"])
      expect(ended.checkpoints.at(-1)).toMatchObject({ status: "ready", files: [] })
      expect(read(yield* heir.edit("t"))).toEqual({})
    }),
  )

  it.scopedLive("may have written if it called one, and a stale folder is not taken for its files", () =>
    Effect.gen(function* () {
      const { a, shared, start } = yield* apart
      const stale = yield* (yield* start(shared)).edit("t")
      const turn = yield* a.begin("t")
      yield* turn.callTool
      turn.write({ a: "1" })
      write(stale, { stale: "1" })
      const heir = yield* start(shared)
      const ended = yield* heir.thread("t").get

      expect(ended.runs.at(-1)?.status).toBe("interrupted")
      expect(ended.checkpoints.at(-1)?.status).toBe("conversation_only")
      expect(noticesOf(ended).files_not_captured).toContain(a.data)
      expect(yield* heir.cannotReach("t")).toContain(a.data)
    }),
  )

  it.scopedLive("ends with a notice if its first snapshot is out of reach", () =>
    Effect.gen(function* () {
      const { a, project, start } = yield* apart
      write(project, { a: "1" })
      yield* a.create("own", project)
      const turn = yield* a.begin("own")
      turn.write({ a: "2" })
      const ended = yield* (yield* start()).thread("own").get

      expect(ended.runs.at(-1)?.status).toBe("interrupted")
      expect(ended.checkpoints.at(-1)?.status).toBe("conversation_only")
      expect(noticesOf(ended).files_not_captured).toContain("--shared")
    }),
  )
})

it.scopedLive("what needs another runner's snapshots or folders is refused with the remedy, and changes nothing", () =>
  Effect.gen(function* () {
    const { a, b, project } = yield* apart
    yield* a.create("own", project)
    yield* a.edit("own", { a: "1" })
    yield* a.isolate("own", "fork")
    yield* a.edit("fork", { b: "1" })
    yield* a.edit("t", { a: "1" })

    const calls = [
      ["RestoreFailed", b.thread("own").rollback({ toRun: 0, force: true })],
      ["RestoreFailed", b.api["checkpoint.preview"]({ threadId: "own", checkpointId: checkpointIdFor("own", 0) })],
      ["WorkspaceFailed", b.api["thread.diff"]({ threadId: "own" })],
      [
        "WorkspaceFailed",
        b.dispatch({
          type: "thread.fork",
          sourceThreadId: "own",
          targetThreadId: "second",
          workspace: "isolated",
          sourcePoint: { type: "run", runId: "own:run:1" },
        }),
      ],
      [
        "FolderNotFound",
        b.dispatch({ type: "thread.merge_back", sourceThreadId: "fork", targetThreadId: "own", files: true }),
      ],
      ["FolderNotFound", b.thread("t").rollback({ toRun: 0, force: true })],
    ] as const
    for (const [_tag, call] of calls)
      expect(yield* b.refuses(call)).toMatchObject({ _tag, message: expect.stringContaining("--shared") })
    expect([read(project), read(join(b.data, "folders"))]).toEqual([{ a: "1" }, {}])

    // The fork that failed has left no claim on its id's folder.
    yield* a.create("second")
    expect(read(yield* a.edit("second"))).toEqual({})
  }),
)

it.scopedLive("a store from SQLite, whose folders have no record, is judged by its log", () =>
  Effect.gen(function* () {
    const { a, b, url, project } = yield* apart
    yield* Effect.all([a.create("empty"), a.create("moved", project)])
    yield* a.thread("t").fork({ id: "fork" })
    yield* a.edit("t", { a: "1" })
    yield* a.edit("empty")
    yield* a.edit("moved", { a: "1" })
    yield* a.dispatch({ type: "thread.update", threadId: "moved", clear: ["worktreePath"] })
    yield* sql(url, "DELETE FROM private_folders")

    for (const id of ["t", "fork"]) expect(yield* b.cannotReach(id)).toContain("has held files")
    for (const id of ["empty", "moved"]) expect(read(yield* b.edit(id))).toEqual({})
    expect(read(yield* a.edit("fork"))).toEqual({ a: "1" })
    expect(yield* b.cannotReach("t")).toContain(a.data)
  }),
)
