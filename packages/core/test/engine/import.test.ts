import { writeFileSync } from "node:fs"
import { join } from "node:path"
import { expect, it } from "@effect/vitest"
import { ImportFailed, tokenUsage } from "@heddle/contracts"
import { echoProvider } from "@heddle/providers/echo"
import * as Effect from "effect/Effect"
import * as Fiber from "effect/Fiber"
import * as Stream from "effect/Stream"
import { select, storeOf } from "../store/access.ts"
import { image, linesOf, onEcho, reply, startWorld, transfersOf } from "./world.ts"

const AT = "2025-03-04T05:06:07.000Z"
const facts = { format: "claude", nativeId: "s1", title: null, cwd: null, model: "m", startedAt: AT }
const item = (body, more = {}) => ({ type: "item", at: AT, body, ...more })
const spent = (output) => ({ type: "usage", at: AT, model: "m", usage: tokenUsage({ output }) })
const call = (output) => ({ type: "tool_call", name: "Bash", input: {}, output })
const turn = (text, middle = [item(reply(`re ${text}`)), spent(10)]) => [
  { type: "run_start", key: text, kind: "turn", at: AT, prompt: { text, images: [] } },
  ...middle,
  { type: "run_end", at: AT, outcome: "completed", cursor: { nativeId: "s1", position: text } },
]

/** More than one transaction holds, in a single run. */
const longTurn = turn("long", [spent(7), item(call("x".repeat(40_000))), ...Array(700).fill(item(reply("walrus")))])

const startWith = (others) =>
  Effect.gen(function* () {
    const source = { parts: Stream.empty, files: [] }
    const importer = Effect.succeed({
      read: () => source.parts,
      discover: Effect.sync(() => source.files),
      price: (model, usage) => (model === "m" ? BigInt(usage.output) * 10n ** 10n : null),
    })
    const heddle = yield* startWorld({ importer, others })
    const path = join(heddle.folder, "session")
    const write = (parts, more = {}, tail = Stream.empty) => {
      source.parts = Stream.concat(Stream.fromIterable([{ type: "session", ...facts, ...more }, ...parts]), tail)
      writeFileSync(path, "x".repeat(parts.length))
      source.files = [{ ...facts, ...more, path, bytes: parts.length, modifiedAt: AT }]
    }
    const command = (fields = {}) => ({ type: "thread.import", threadId: "t", path, ...onEcho, ...fields })
    const tables = ["events", "contents", "blobs", "runs", "items", "search_entries", "stagings"]
    const rows = Effect.map(
      select(storeOf(heddle), ...tables.map((table) => `SELECT count(*) AS n FROM ${table}`)),
      (all) => all.map(([{ n }]) => n),
    )
    const get = (threadId = "t") => heddle.api["thread.get"]({ threadId })
    const send = (text) =>
      heddle
        .dispatch({ type: "message.dispatch", threadId: "t", text })
        .pipe(Effect.zipRight(heddle.api["thread.wait"]({ threadId: "t" })))
    const status = Effect.suspend(() => heddle.api["import.list"]({})).pipe(
      Effect.map((list) => list.sessions[0].status),
    )
    const run = (fields) => heddle.dispatch(command(fields))
    return { heddle, write, command, run, rows, get, send, status }
  })
const start = startWith([])

it.scoped("makes a full thread with its times, images, nesting, long output and cost", () =>
  Effect.gen(function* () {
    const { heddle, write, run, get } = yield* start
    const [first, ...rest] = turn("look", [
      item(call("y".repeat(40_000)), { key: "c" }),
      item(reply("inner"), { parentKey: "c" }),
      spent(10),
      { ...spent(5), costUsd: 2 },
    ])
    write([{ ...first, prompt: { text: "look", images: [{ mimeType: "image/png", base64: image.data }] } }, ...rest], {
      cwd: heddle.folder,
    })
    expect((yield* run()).imported).toMatchObject({ format: "claude", runs: 1, items: 3, problems: [], notes: [] })

    const { thread, runs, turnItems } = yield* get()
    expect(thread).toMatchObject({ title: "look", createdAt: AT, worktreePath: heddle.folder, costUsd: 2.1 })
    expect(runs).toMatchObject([{ status: "completed", startedAt: AT, endedAt: AT, tokenUsage: { output: 15 } }])
    expect(turnItems[2].parentItemId).toBe(turnItems[1].id)
    expect((yield* heddle.api["blob.read"]({ id: turnItems[0].attachments[0].blobId })).data).toBe(image.data)
    expect((yield* heddle.api["blob.read"]({ id: turnItems[1].outputBlobId })).size).toBe(40_000)
    expect((yield* heddle.api["cost.get"]({})).byDay).toMatchObject([{ key: "2025-03-04", costUsd: 2.1 }])
  }),
)

it.scoped("rolls back, forks and goes on by portable context", () =>
  Effect.gen(function* () {
    const { heddle, write, run, get, send } = yield* start
    write([...turn("a"), ...turn("b")])
    yield* run()
    yield* heddle.dispatch({ type: "thread.fork", sourceThreadId: "t", targetThreadId: "f" })
    yield* heddle.dispatch({ type: "checkpoint.rollback", threadId: "t", checkpointId: "t:checkpoint:1" })
    yield* send("c")
    expect(linesOf(yield* get())).toEqual(["a", "re a", "c", expect.stringContaining("2 earlier")])
    expect(transfersOf(yield* get())).toEqual(["provider_handoff: portable_context"])
    expect(linesOf(yield* get("f"))).toEqual(["a", "re a", "b", "re b", "fork"])
  }),
)

const edit = item({ type: "file_change", changes: [{ kind: "update", path: "a.txt" }] })
const rollback = (to, more = {}) => ({
  type: "checkpoint.rollback",
  threadId: "t",
  checkpointId: `t:checkpoint:${to}`,
  ...more,
})

it.scoped("rolls back over an imported edit when the thread does not work in the session's folder", () =>
  Effect.gen(function* () {
    const { heddle, write, run, get } = yield* start
    write([...turn("a"), ...turn("b", [edit])], { cwd: join(heddle.folder, "gone") })
    yield* run()
    for (const to of [1, 2]) {
      yield* heddle.dispatch(rollback(to))
      expect((yield* get()).thread.headRunId).toBe(`t:run:${to}`)
    }
  }),
)

it.scoped("says what to do when a rollback would leave an imported edit in the folder", () =>
  Effect.gen(function* () {
    const { heddle, write, run, get } = yield* start
    write([...turn("a"), ...turn("b", [edit])], { cwd: heddle.folder })
    yield* run()
    expect(yield* Effect.flip(heddle.dispatch(rollback(1)))).toMatchObject({
      _tag: "FilesNotRestorable",
      message: expect.stringMatching(/"t:run:2" edited files before it was imported.*Set restoreFiles to false/),
    })
    yield* heddle.dispatch(rollback(1, { restoreFiles: false }))
    expect((yield* get()).thread.headRunId).toBe("t:run:1")
  }),
)

it.scoped("tells when the session was last active, until the thread changes", () =>
  Effect.gen(function* () {
    const { write, run, get, send } = yield* start
    write(turn("a"))
    yield* run()
    expect((yield* get()).thread.sessionActiveAt).toBe(AT)
    write([...turn("a"), ...turn("b")].map((part) => (part.key === "b" ? { ...part, at: "+275760-09-13" } : part)))
    yield* run({ update: true })
    expect((yield* get()).runs.map(({ startedAt }) => startedAt)).toEqual([AT, AT])
    yield* run({ update: true })
    expect((yield* get()).thread.sessionActiveAt).toBe(AT)
    yield* send("c")
    expect((yield* get()).thread).not.toHaveProperty("sessionActiveAt")
  }),
)

it.scoped("forks the user's own session even at its tip, and lists the copy as its own", () =>
  Effect.gen(function* () {
    const origins = []
    const open = (origin, settings) => {
      origins.push(origin)
      return echoProvider.open({ way: "new" }, settings)
    }
    const capabilities = { ...echoProvider.capabilities, fork: true, rewind: true, readsLog: false }
    const { write, run, get, send, status } = yield* startWith([
      { ...echoProvider, instanceId: "work", driver: "claude-agent", capabilities, open },
    ])
    write(turn("a"))
    yield* run({ modelSelection: undefined })
    yield* send("b")
    const projection = yield* get()
    expect(projection.thread.modelSelection).toEqual({ instanceId: "work", model: "m" })
    expect(origins).toEqual([{ way: "fork", cursor: { nativeId: "s1", position: "a" } }])
    expect(transfersOf(projection)).toEqual(["fork: native_fork"])

    write([], { nativeId: projection.providerThreads[1].nativeThreadRef.nativeId })
    expect(yield* status).toBe("own")
  }),
)

it.scoped("clears away an import that a crash cut off", () =>
  Effect.gen(function* () {
    const { heddle, write, run, rows } = yield* start
    // It stays in the store, as after a kill, since the import's own clearing up fails.
    const store = storeOf(heddle)
    const hide = store.execute("ALTER TABLE stagings RENAME TO hidden")
    write(longTurn, {}, Stream.execute(Effect.zipRight(hide, Effect.die("killed"))))
    yield* Effect.exit(run())
    yield* store.execute("ALTER TABLE hidden RENAME TO stagings")
    expect((yield* rows)[0]).toBeGreaterThanOrEqual(500)

    yield* heddle.restart
    expect(yield* rows).toEqual([0, 0, 0, 0, 0, 0, 0])
    write(turn("a"))
    expect((yield* run()).imported.runs).toBe(1)
  }),
)

it.scoped("reports bad lines and a lost folder, and answers the same when asked again", () =>
  Effect.gen(function* () {
    const { heddle, write, run, get } = yield* start
    write([...turn("a"), { type: "problem", line: 9, message: "torn" }], { cwd: "/no/such/folder" })
    const receipt = yield* run({ commandId: "once" })
    expect(receipt.imported).toMatchObject({ problems: [{ line: 9, message: "torn" }], problemCount: 1 })
    const projection = yield* get()
    expect(linesOf(projection)).toEqual(["a", "re a", "notice: import_problems", "notice: folder_gone"])
    expect(projection.turnItems[2].text).toContain("Line 9: torn")
    expect(projection.thread.worktreePath).toContain(heddle.data)

    write(turn("other"))
    expect(yield* run({ commandId: "once" })).toEqual(receipt)
    yield* heddle.refuses(run(), "ThreadExists", "threadId")
    yield* heddle.refuses(run({ threadId: "u", path: "relative" }), "InvalidRequest", "path")
    write([])
    expect((yield* Effect.flip(run({ threadId: "u" })))._tag).toBe("NothingToImport")
  }),
)

for (const update of [false, true]) {
  it.scoped(`shows nothing of an unfinished ${update ? "update" : "import"}, and leaves nothing of it`, () =>
    Effect.gen(function* () {
      const { heddle, write, run, rows, get } = yield* start
      write(turn("a"))
      if (update) yield* run()
      const other = yield* heddle.thread([], onEcho)
      const outside = Effect.all([
        heddle.api["shell.get"]({}),
        Effect.either(heddle.api["events.read"]({ threadId: "t" })),
        Effect.either(get()),
        heddle.api["cost.get"]({}),
        heddle.api["threads.search"]({ query: "walrus" }),
      ])
      const [seen, stored] = [yield* outside, yield* rows]

      const [reached, released] = [Effect.unsafeMakeLatch(), Effect.unsafeMakeLatch()]
      let readings = 0
      const fault = Effect.all([reached.open, released.await, new ImportFailed({ message: "The disk went." })])
      // An update reads the file twice, and writes only the second time.
      const tail = Stream.execute(Effect.suspend(() => (update && ++readings === 1 ? Effect.void : fault)))
      write([...turn("a"), ...longTurn], {}, tail)
      const importing = yield* Effect.fork(run({ update }))
      yield* reached.await
      expect((yield* rows)[0]).toBeGreaterThan(500)
      expect(yield* outside).toEqual(seen)
      yield* heddle.verify
      yield* heddle.dispatch({ type: "thread.update", threadId: other.id, title: "not blocked" })

      yield* released.open
      expect((yield* Effect.flip(Fiber.join(importing)))._tag).toBe("ImportFailed")
      expect(yield* rows).toEqual([stored[0] + 1, stored[1] + 1, ...stored.slice(2)])
      write([...turn("a"), ...longTurn])
      yield* run({ update })
      expect((yield* heddle.api["thread.items"]({ threadId: "t" })).total).toBe(704)
      expect((yield* heddle.api["threads.search"]({ query: "walrus", limit: 1 })).hits).toHaveLength(1)
    }),
  )
}

it.scoped("adds only a grown session's new turns, and counts a turn that was cut off once", () =>
  Effect.gen(function* () {
    const { heddle, write, run, get, status } = yield* start
    write([...turn("a"), ...turn("b", [spent(4)])])
    expect(yield* status).toBe("new")
    yield* run()
    expect(yield* status).toBe("imported")
    expect((yield* run({ update: true })).imported.runs).toBe(0)

    write([...turn("a"), ...turn("b"), ...turn("c")])
    expect(yield* status).toBe("grown")
    expect((yield* run({ update: true })).imported).toMatchObject({ runs: 2, notes: [] })
    expect(linesOf(yield* get())).toEqual(["a", "re a", "b", "re b", "c", "re c"])
    expect((yield* heddle.api["cost.get"]({})).total.tokenUsage.output).toBe(30)

    write(turn("a"), { nativeId: "another" })
    expect((yield* Effect.flip(run({ update: true }))).message).toContain("is not the session")
    write(turn("a"))
    yield* heddle.dispatch({ type: "thread.delete", threadId: "t" })
    expect(yield* status).toBe("deleted")
  }),
)

it.scoped("counts a rewound turn once, whether or not an earlier import had it", () =>
  Effect.gen(function* () {
    const { heddle, write, run } = yield* start
    const after = (text, ...rewound) =>
      turn(text, [spent(10), ...rewound.map((spentIn) => ({ ...spent(10), spentIn }))])
    const totals = []
    for (const parts of [
      [...turn("a"), ...turn("b")],
      [...turn("a"), ...after("d", "b", "c")],
      [...turn("a"), ...after("e", "b", "c", "d")],
      [...turn("a"), ...after("e", "b", "c", "d", "subagent"), ...turn("f")],
    ]) {
      write(parts)
      yield* run({ update: true })
      totals.push((yield* heddle.api["cost.get"]({})).total.tokenUsage.output)
    }
    expect(totals).toEqual([20, 40, 50, 70])
  }),
)

it.scoped("keeps both lines when the thread and its session have each gone on", () =>
  Effect.gen(function* () {
    const { heddle, write, run, get, send } = yield* start
    write(turn("a"))
    yield* run()
    yield* send("mine")
    const mine = yield* get()
    write([...turn("a"), ...turn("theirs")])
    const { imported } = yield* run({ update: true, modelSelection: undefined })
    expect(imported.notes).toEqual([expect.stringContaining("t:checkpoint:3")])
    expect(linesOf(yield* get())).toEqual(linesOf(mine))
    expect((yield* get()).thread.modelSelection).toEqual(mine.thread.modelSelection)

    yield* heddle.dispatch({ type: "checkpoint.rollback", threadId: "t", checkpointId: "t:checkpoint:3" })
    expect(linesOf(yield* get())).toEqual(["a", "re a", "theirs", "re theirs"])
  }),
)

it.scoped("sends a subscriber a snapshot in place of an update's many events", () =>
  Effect.gen(function* () {
    const { heddle, write, run } = yield* start
    write(turn("a"))
    yield* run()
    const pull = yield* Stream.toPull(heddle.api["thread.subscribe"]({ threadId: "t" }))
    yield* pull
    write([...turn("a"), ...longTurn])
    const { sequence } = yield* run({ update: true })
    expect([...(yield* pull)][0]).toMatchObject({ type: "snapshot", sequence })
  }),
)
