import * as fs from "node:fs"
import { join } from "node:path"
import * as Effect from "effect/Effect"
import { describe, expect, it } from "vitest"
import { collectGarbage } from "../../src/maintenance/gc/index.ts"
import { Database } from "../../src/store/Database.ts"
import { makeBlob, readBlob, writeBlobs } from "../../src/store/log/blobs.ts"
import { sqliteLayer } from "../../src/store/sqlite/layer.ts"
import { read, untilSettled, write } from "../snapshots/world.ts"
import { makeGcWorld } from "./world.ts"

const NOTHING = { objects: 0, bytes: 0 }

describe("gc", () => {
  it("frees a deleted thread's snapshots, and every other checkpoint and saved file still restores", async () => {
    const world = makeGcWorld({ "dir/a": "0" })
    await world.live(({ create, edit, erase }) =>
      Effect.gen(function* () {
        const source = yield* create("source")
        yield* edit(source, { "dir/a": "1" })
        const fork = yield* source.fork({ id: "fork" })
        yield* edit(source, { secret: "only the source's" })
        yield* source.rollback({ toRun: 1 })
        yield* edit(fork, { b: "2" })
        write(world.folder, { b: "person" })
        yield* fork.rollback({ toRun: 1, of: source, force: true })
        yield* erase(source)
      }),
    )
    const inStore = () => world.git(`--git-dir=${world.store} cat-file --batch-all-objects --batch`)
    expect(inStore()).toContain("only the source's")

    const { snapshots } = await world.gc()

    expect(snapshots.objects).toBeGreaterThan(0)
    expect(inStore()).not.toContain("only the source's")
    expect((await world.gc()).snapshots).toEqual(NOTHING)
    await world.live(({ heddle, open }) =>
      Effect.gen(function* () {
        const fork = open("fork")
        yield* fork.rollback({ toRun: 0, of: open("source"), force: true })
        expect(read(world.folder)).toEqual({ "dir/a": "0" })
        yield* fork.rollback({ toRun: 1, force: true })
        expect(read(world.folder)).toEqual({ "dir/a": "1", b: "2" })
        const { saved } = yield* heddle.api["files.saved"]({ threadId: "fork" })
        yield* heddle.dispatch({ type: "files.restore", threadId: "fork", savedId: saved.at(-1)?.id ?? 0, force: true })
        expect(read(world.folder).b).toBe("person")
      }),
    )
  })

  it("leaves no kept index that vouches for a freed file", async () => {
    const world = makeGcWorld({ a: "unchanged" })
    fs.utimesSync(join(world.folder, "a"), 1, 1)
    await untilSettled()
    await world.live(({ create, edit, erase }) =>
      Effect.flatMap(create("first"), (thread) => Effect.zipRight(edit(thread, {}), erase(thread))),
    )
    expect((await world.gc()).snapshots.objects).toBeGreaterThan(0)
    expect(world.git(`--git-dir=${world.store} cat-file --batch-all-objects --batch`)).toBe("")

    expect(fs.readdirSync(join(world.store, "indexes"))).toEqual([])
    await world.restore(await world.run({ a: null }))
    expect(read(world.folder)).toEqual({ a: "unchanged" })
  })

  it("frees blobs that no content names, and shrinks the database", async () => {
    const world = makeGcWorld()
    const stray = makeBlob("thread", "text/plain", Buffer.alloc(500_000))
    const attachments = [{ name: "a.txt", mimeType: "text/plain", data: "YQ==" }]
    await world.live(({ create, puppet }) =>
      Effect.gen(function* () {
        const thread = yield* create("thread")
        yield* thread.post(`"blobId":"${stray.id}"`, { attachments })
        const turn = yield* puppet.nextTurn
        yield* turn.channel.finish("tool", { type: "tool_call", name: "long", input: {}, output: "x".repeat(200_000) })
        yield* Effect.zipRight(turn.complete, thread.idle)
      }),
    )
    const inStore = <A>(work: (database: Database["Type"]) => Effect.Effect<A, unknown>) =>
      Effect.runPromise(Effect.provide(Effect.flatMap(Database, work), sqliteLayer(world.data)))
    await inStore(({ write }) => write(writeBlobs([stray])))
    const size = () => fs.statSync(join(world.data, "heddle.db")).size
    const before = size()

    const [dry, real] = [await world.gc({ dryRun: true }), await world.gc()]

    expect([dry.blobs, real.blobs]).toEqual(Array(2).fill({ count: 1, bytes: 500_000 }))
    expect(real.databaseBytes).toBeGreaterThan(490_000)
    expect(real.databaseBytes).toBe(before - size())
    const output = makeBlob("thread", "text/plain", Buffer.from("x".repeat(200_000)))
    expect((await inStore(({ read }) => read(readBlob(output.id))))?.size).toBe(200_000)
  })

  it("refuses a data folder that is in use, or that has no store", async () => {
    const world = makeGcWorld()
    const refusal = Effect.map(Effect.flip(collectGarbage(world.data)), ({ _tag }) => _tag)

    expect([await Effect.runPromise(refusal), fs.existsSync(world.data)]).toEqual(["StoreUnreadable", false])
    expect(await world.live(() => refusal)).toBe("DataFolderLocked")
  })
})
