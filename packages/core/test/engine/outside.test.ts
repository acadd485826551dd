import { mkdirSync, readFileSync, writeFileSync } from "node:fs"
import { join } from "node:path"
import { expect, it } from "@effect/vitest"
import { ImportFailed, tokenUsage } from "@heddle/contracts"
import { echoProvider } from "@heddle/providers/echo"
import { promptsOf, scratchFolder } from "@heddle/testkit"
import * as Effect from "effect/Effect"
import * as Logger from "effect/Logger"
import * as LogLevel from "effect/LogLevel"
import * as Stream from "effect/Stream"
import { startHarness } from "../../../testkit/src/harness/harness.ts"
import { makePuppet } from "../../../testkit/src/harness/puppet.ts"
import { ProviderRateLimited } from "../../src/provider/errors.ts"
import { linesOf, onEcho, reply } from "./world.ts"

const iso = (seconds: number) => new Date(seconds * 1000).toISOString()
const item = (at: number, body) => ({ type: "item", at: iso(at), body })
const edit = (path: string, diff: string, kind = "modified") => ({
  type: "file_change",
  changes: [{ path, kind, diff }],
})

/** A turn of a session, on the test's clock. It takes a second for each item. */
const turn = (at: number, text: string, bodies = [reply(`re ${text}`)], end = {}) => [
  { type: "run_start", key: text, kind: "turn", at: iso(at), prompt: { text, images: [] } },
  ...bodies.flatMap((body, step) => [
    item(at + step, body),
    { type: "usage", at: iso(at + step), model: "m", usage: tokenUsage({ output: 10 }) },
  ]),
  { type: "run_end", at: iso(at + bodies.length - 1), outcome: "completed", cursor: { position: "0" }, ...end },
]

/** A thread whose turn `a` ran from second 10 to 20, and whose session the test writes. It is now second 100. */
const start = (files: Record<string, string> = {}) =>
  Effect.gen(function* () {
    const puppet = yield* makePuppet()
    const session = { turns: [turn(10, "a")], isReadable: true }
    const read = ({ sessions, since }) => {
      const parts = session.turns.filter((parts) => Date.parse(parts.at(-1).at) >= since).flat()
      const ends = new Map([[sessions.at(-1).nativeId, parts]])
      return session.isReadable ? Effect.succeed(ends) : new ImportFailed({ message: "No." })
    }
    const outside = { read, price: (_, usage) => BigInt(usage.output) * 10n ** 10n }
    const providers = Effect.map(puppet.providers, (life) => ({
      ...life,
      providers: [{ ...life.providers[0], outside }, echoProvider],
    }))
    const heddle = yield* startHarness({ root: yield* scratchFolder, instanceId: "puppet", providers })
    yield* Effect.addFinalizer(() => heddle.verify)
    const write = (name: string, text: string) => {
      mkdirSync(join(heddle.folder, name, ".."), { recursive: true })
      writeFileSync(join(heddle.folder, name), text)
    }
    for (const [name, text] of Object.entries(files)) write(name, text)
    const advance = (seconds: number) => heddle.steps({ type: "advance_clock", ms: seconds * 1000 })
    const thread = yield* heddle.thread()
    const begin = (text: string) => Effect.zipRight(thread.post(text), puppet.nextTurn)
    yield* advance(10)
    const first = yield* begin("a")
    yield* advance(10)
    yield* Effect.zipRight(first.complete, thread.idle)
    yield* advance(80)
    let forks = 0
    /** A fork makes Heddle look, and starts no run. */
    const look = Effect.suspend(() => Effect.zipRight(thread.fork({ id: `fork-${++forks}` }), thread.get))
    const contentOf = (name: string) => readFileSync(join(heddle.folder, name), "utf8")
    return { heddle, puppet, thread, session, begin, advance, look, write, contentOf }
  })

it.scoped("takes a turn in once, at its own time and price, and leaves the thread on the provider that it has", () =>
  Effect.gen(function* () {
    const { heddle, thread, session, look } = yield* start()
    yield* heddle.dispatch({ type: "thread.update", threadId: thread.id, ...onEcho })
    session.turns.push(turn(30, "b"))
    yield* look
    const view = yield* look
    expect(linesOf(view)).toEqual(["a", "b", "re b", "notice: outside_turn"])
    expect(view.runs[1]).toMatchObject({ startedAt: iso(30), costUsd: 0.1, modelSelection: { instanceId: "puppet" } })
    expect(view.thread).toMatchObject({ ...onEcho, updatedAt: iso(100) })
  }),
)

it.scoped("adds the rest of a turn that was still under way, and counts no token twice", () =>
  Effect.gen(function* () {
    const { session, look } = yield* start()
    session.turns[1] = turn(30, "b", [reply("one")], { outcome: "interrupted", cursor: null })
    yield* look
    session.turns[1] = turn(30, "b", [reply("one"), reply("two")])
    yield* look
    const view = yield* look
    expect(linesOf(view).filter((line) => !line.startsWith("notice"))).toEqual([
      "a",
      "b",
      "one",
      expect.stringContaining("went on"),
      "two",
    ])
    expect(view.thread.costUsd).toBe(0.2)
  }),
)

it.scoped("finds a turn that a person made while Heddle's own ran, and tells it to the model from the log", () =>
  Effect.gen(function* () {
    const { session, begin } = yield* start()
    session.turns.push(turn(15, "meanwhile", undefined, { cursor: null }))
    const next = yield* begin("c")
    expect(next.history.slice(-2)).toEqual(["meanwhile", "re meanwhile"])
  }),
)

it.scoped.each(["a reset", "queue.resume"])("looks before a paused queue goes on after %s", (cause) =>
  Effect.gen(function* () {
    const { heddle, puppet, thread, session, begin, advance } = yield* start()
    const limited = yield* begin("b")
    yield* thread.post("queued")
    yield* limited.end(new ProviderRateLimited({ message: "Wait.", resetsAt: new Date(iso(200)) }))
    yield* thread.idle
    session.turns.push(turn(100, "b"), turn(110, "in the terminal"))
    yield* advance(cause === "a reset" ? 100 : 50)
    if (cause === "queue.resume") yield* heddle.dispatch({ type: "queue.resume", threadId: thread.id })
    expect((yield* puppet.nextTurn).history).toContain("re in the terminal")
    expect(yield* thread.prompts).toEqual(["a", "b", "in the terminal", "queued"])
  }),
)

it.scoped("shows such turns to somebody who opens the thread", () =>
  Effect.gen(function* () {
    const { heddle, thread, session } = yield* start()
    session.turns.push(turn(30, "b"))
    const frames = heddle.api["thread.subscribe"]({ threadId: thread.id })
    yield* Stream.runHead(Stream.filter(frames, (frame) => JSON.stringify(frame).includes("re b")))
    expect(yield* thread.prompts).toEqual(["a", "b"])
  }),
)

it.scoped.each(["thread.get", "thread.subscribe"])("has such turns in the first answer of %s", (method) =>
  Effect.gen(function* () {
    const { heddle, thread, session } = yield* start()
    session.turns.push(turn(30, "b"))
    const answer = heddle.api[method]({ threadId: thread.id })
    expect(JSON.stringify(yield* method === "thread.get" ? answer : Stream.runHead(answer))).toContain("re b")
  }),
)

it.scoped("does not cut a turn that is under way into pieces for somebody who only reads", () =>
  Effect.gen(function* () {
    const { thread, session } = yield* start()
    session.turns[1] = turn(30, "b", [reply("one")], { outcome: "interrupted", cursor: null })
    expect(yield* thread.prompts).toEqual(["a"])
    session.turns[1] = turn(30, "b", [reply("one"), reply("two")])
    expect(linesOf(yield* thread.get)).toEqual(["a", "b", "one", "two", "notice: outside_turn"])
  }),
)

it.scoped("goes on if the session cannot be read", () =>
  Effect.gen(function* () {
    const { session, look } = yield* start()
    session.isReadable = false
    expect(promptsOf((yield* look).visibleTurnItems)).toEqual(["a"])
  }).pipe(Logger.withMinimumLogLevel(LogLevel.Error)),
)

const text = (...changed: ReadonlyArray<number>) =>
  Array.from({ length: 9 }, (_, at) => `${changed.includes(at + 1) ? "é" : "line"} ${at + 1}\n`).join("")
const changeOf = (line: number) => edit("src/a.txt", `@@ -${line},1 +${line},1 @@\n-line ${line}\n+é ${line}\n`)

it.scoped("takes back each turn's own lines of a file, and keeps those that a person changed before and after", () =>
  Effect.gen(function* () {
    const { heddle, thread, session, write, contentOf } = yield* start({ "src/a.txt": text() })
    write("src/a.txt", text(1, 3, 6, 9))
    session.turns.push(turn(30, "b", [changeOf(3)]), turn(40, "c", [changeOf(6)]))
    const preview = yield* heddle.api["checkpoint.preview"]({
      threadId: thread.id,
      checkpointId: (yield* thread.get).runs[0].checkpointId,
    })
    expect(preview).toMatchObject({ files: [{ path: "src/a.txt" }], conflicts: [] })
    yield* thread.rollback({ toRun: 2 })
    expect(contentOf("src/a.txt")).toBe(text(1, 3, 9))
    yield* thread.rollback({ toRun: 1 })
    expect(contentOf("src/a.txt")).toBe(text(1, 9))
  }),
)

it.scoped("refuses to guess when a person has changed the same lines", () =>
  Effect.gen(function* () {
    const { thread, session, write } = yield* start({ "src/a.txt": text() })
    write("src/a.txt", "by hand\n")
    session.turns.push(turn(30, "b", [changeOf(3)]))
    expect(yield* Effect.flip(thread.rollback({ toRun: 1 }))).toMatchObject({
      _tag: "RollbackConflict",
      paths: ["src/a.txt"],
    })
  }),
)
