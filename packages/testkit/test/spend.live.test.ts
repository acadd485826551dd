/** What an agent spends beside the requests that it counts, against what the scripted model served. */
import { randomUUID } from "node:crypto"
import { existsSync, mkdirSync, readFileSync, writeFileSync } from "node:fs"
import { join } from "node:path"
import { describe, expect, it } from "@effect/vitest"
import { sessionReader } from "@heddle/interchange/import"
import {
  claudeAgent,
  codexAgent,
  codexDefaultAgent,
  directedByPrompt,
  geminiAgent,
  type Script,
  scratchFolder,
  scriptedModel,
  testThread,
} from "@heddle/testkit"
import * as Effect from "effect/Effect"
import { startHarness } from "../src/harness/harness.ts"
import { delegating } from "./scenarios/subagents.ts"
import { providerWithOutside, resume } from "./sessions/outside.ts"

const FULL = { runtimeMode: "full-access" } as const
/** Gemini CLI stops a reply that repeats itself. */
const LONG = Array.from({ length: 6_000 }, (_, at) => (at * 7919).toString(36)).join(" ")

const sum = (counts: ReadonlyArray<number>) => counts.reduce((total, count) => total + count, 0)

/** A prompt that begins with "hold" gets a long reply that never ends. Each request is counted by its size. */
const start = (agent, script: Script = directedByPrompt) =>
  Effect.gen(function* () {
    const root = yield* scratchFolder
    const home = join(root, "home")
    mkdirSync(home)
    const served = { whole: [], cutOff: [] }
    const model = yield* scriptedModel([agent.dialect], (request) => {
      const hold = request.history.prompts.at(-1)?.startsWith("hold") === true
      const reply = hold ? { blocks: [{ type: "text", text: LONG }], hold } : script(request)
      if ("refusal" in reply) return reply
      const sizeOf = (value: unknown) => Math.ceil(JSON.stringify(value).length / 4)
      const usage = reply.usage ?? { input: sizeOf(request.body), output: sizeOf(reply.blocks) }
      served[reply.hold || reply.cut || reply.failWith ? "cutOff" : "whole"].push(
        usage.input + (usage.cacheRead ?? 0) + usage.output,
      )
      return { ...reply, usage }
    })
    const installed = yield* agent.install({ home, modelUrl: model.url })
    const providers = Effect.map(providerWithOutside(agent, installed), (provider) => ({
      providers: [provider],
      kill: Effect.void,
    }))
    const reader = sessionReader({ environments: [installed.config.env] })
    const importer = Effect.succeed({ ...reader, price: (_, usage) => BigInt(usage.total) })
    const heddle = yield* startHarness({ root, instanceId: agent.instanceId, providers, importer })
    yield* Effect.addFinalizer(() => heddle.verify)
    const costOf = (threadId?: string) => Effect.suspend(() => heddle.api["cost.get"]({ threadId }))

    /** What was served whole is counted exactly, and the estimate of the rest is within a fifth. */
    const expectAllCounted = Effect.map(costOf(), ({ total }) => {
      const asides = model.asides.map(({ usageMetadata }) => usageMetadata?.totalTokenCount ?? 0)
      expect(total.tokenUsage.total).toBe(sum([...served.whole, ...asides]))
      const [estimate, cutOff] = [total.estimatedTokens ?? 0, sum(served.cutOff)]
      expect(estimate).toBeGreaterThanOrEqual(0.8 * cutOff)
      expect(estimate).toBeLessThanOrEqual(1.2 * cutOff)
    })
    /** Waits until a reply is being held, and Heddle has its text. */
    const streaming = (thread) =>
      Effect.zipRight(
        model.held,
        heddle.steps({ type: "await_item", threadId: thread.id, itemType: "assistant_message" }),
      )
    const cutOff = (thread, text = "hold") =>
      Effect.all([thread.post(text), streaming(thread), thread.interrupt, thread.idle])
    return { heddle, home, model, installed, reader, served, costOf, expectAllCounted, streaming, cutOff }
  })

describe.each([codexAgent, codexDefaultAgent, geminiAgent])("a request that is cut off on $name", (agent) => {
  it.scopedLive("is estimated, in a new session and in a fork, and spends a budget", () =>
    Effect.gen(function* () {
      const { heddle, cutOff, expectAllCounted } = yield* start(agent)
      const thread = yield* heddle.thread([], FULL)
      yield* cutOff(thread)
      yield* expectAllCounted

      const source = yield* heddle.thread([LONG], { ...FULL, threadId: "long" })
      const fork = yield* source.fork()
      yield* heddle.dispatch({ type: "thread.update", threadId: fork.id, budgetUsd: 0.1 })
      yield* cutOff(fork, `hold ${LONG}`)
      yield* expectAllCounted
      expect((yield* fork.send("more")).error).toMatchObject({ _tag: "BudgetExceeded" })
    }),
  )
})

describe("Codex", () => {
  it.scopedLive("has the request estimated that a steer cuts off", () =>
    Effect.gen(function* () {
      const { heddle, streaming, expectAllCounted } = yield* start(codexAgent)
      const thread = yield* heddle.thread(["one"], FULL)
      yield* Effect.all([thread.post("hold"), streaming(thread)])
      yield* thread.send("instead", { dispatchMode: { type: "steer_active" } })
      yield* expectAllCounted
    }),
  )

  it.scopedLive("has the requests estimated that steers cut off before any output, and no others", () =>
    Effect.gen(function* () {
      const { heddle, model, served, expectAllCounted } = yield* start(codexAgent, (request) =>
        request.history.prompts.at(-1)?.startsWith("quiet") ? { blocks: [], hold: true } : directedByPrompt(request),
      )
      const steer = { dispatchMode: { type: "steer_active" } } as const
      const thread = yield* heddle.thread(["one"], FULL)
      yield* Effect.all([thread.post("quiet"), model.held, thread.post(`quiet ${LONG} ${LONG}`, steer), model.held])
      yield* thread.post("!shell until test -e go; do sleep 0.02; done", steer)
      yield* heddle.steps({ type: "await_item", threadId: thread.id, itemType: "tool_call" })
      yield* thread.post("last", steer)
      writeFileSync(join(heddle.folder, "go"), "")
      yield* thread.idle
      expect(served.cutOff).toHaveLength(2)
      yield* expectAllCounted
    }),
  )

  it.scopedLive("has the first request after a turn outside Heddle estimated by the session's size", () =>
    Effect.gen(function* () {
      const { heddle, installed, cutOff, expectAllCounted } = yield* start(codexAgent)
      const thread = yield* heddle.thread(["one"], FULL)
      const { nativeId } = (yield* thread.get).providerThreads[0].nativeThreadRef
      yield* heddle.steps({ type: "restart" })
      yield* Effect.promise(() => resume(codexAgent, installed, { nativeId, cwd: heddle.folder, text: LONG }))
      yield* cutOff(thread)
      yield* expectAllCounted
    }),
  )

  it.scopedLive("has the request estimated that a budget cuts off", () =>
    Effect.gen(function* () {
      const usage = { input: 50_000, output: 200 }
      const { heddle, costOf } = yield* start(codexAgent, ({ history }) => ({
        blocks: [{ type: "shell", command: "true" }],
        hold: history.messages.some(({ role }) => role === "tool"),
        usage,
      }))
      const thread = yield* heddle.thread([], { ...FULL, budgetUsd: 0.01 })
      expect((yield* thread.send("work")).error).toMatchObject({ _tag: "BudgetExceeded" })
      const { total } = yield* costOf()
      expect(total.tokenUsage).toMatchObject(usage)
      expect(total.estimatedTokens).toBeCloseTo(50_200, -3)
    }),
  )

  it.scopedLive("has the request of a subagent estimated that ends with its run", () =>
    Effect.gen(function* () {
      const { heddle, model, costOf } = yield* start(codexAgent, delegating)
      const thread = yield* heddle.thread([], FULL)
      yield* Effect.all([thread.post("!delegate hold"), model.held, thread.interrupt, thread.idle])
      expect((yield* costOf()).total.estimatedTokens).toBeGreaterThan(5_000)
    }),
  )

  it.scopedLive("has nothing estimated if it is stopped in a command, or the server refuses", () =>
    Effect.gen(function* () {
      const { heddle, expectAllCounted } = yield* start(codexAgent)
      const thread = yield* heddle.thread([], FULL)
      yield* thread.post("!shell sleep 60")
      yield* heddle.steps({ type: "await_item", threadId: thread.id, itemType: "tool_call" })
      yield* Effect.all([thread.interrupt, thread.idle, thread.send("!refuse unauthorized")])
      yield* expectAllCounted
    }),
  )
})

describe("Gemini CLI", () => {
  const search = { blocks: [{ type: "tool_call", name: "google_web_search", input: { query: "looms" } }] }

  it.scopedLive("has its routing, web search and summary counted, each for its own model", () =>
    Effect.gen(function* () {
      const replies = [search]
      const { heddle, model, costOf, expectAllCounted } = yield* start(
        geminiAgent,
        (request) => replies.shift() ?? directedByPrompt(request),
      )
      const thread = yield* heddle.thread([], FULL)
      yield* thread.send("search")
      expect(model.asides).toHaveLength(2)
      yield* expectAllCounted
      yield* heddle.steps({ type: "restart" })
      for (const prompt of ["!tokens 600000", "last"]) yield* thread.send(prompt)
      expect((yield* thread.get).turnItems.map(({ type }) => type)).toContain("compaction")
      yield* expectAllCounted

      const models = [
        ...model.requests.map(({ model }) => model),
        ...model.asides.flatMap((aside) => aside.modelVersion ?? []),
      ]
      expect((yield* costOf()).byModel.map(({ key }) => key)).toEqual([...new Set(models)].sort())
    }),
  )

  it.scopedLive("has the requests counted that fail, and those that it makes again", () =>
    Effect.gen(function* () {
      const replies = [
        { blocks: [], stop: "refusal" },
        { blocks: [{ type: "text", text: LONG }], failWith: "server_error" },
        { blocks: [{ type: "text", text: LONG }], cut: true },
      ]
      const { heddle, expectAllCounted } = yield* start(
        geminiAgent,
        (request) => replies.shift() ?? directedByPrompt(request),
      )
      yield* (yield* heddle.thread([], FULL)).send("one")
      expect(replies).toEqual([])
      yield* expectAllCounted
    }),
  )

  it.scopedLive("has the routing of a turn outside Heddle estimated", () =>
    Effect.gen(function* () {
      const { heddle, installed, model, costOf } = yield* start(geminiAgent)
      const thread = yield* heddle.thread(["one"], FULL)
      const { nativeId } = (yield* thread.get).providerThreads[0].nativeThreadRef
      yield* Effect.promise(() => resume(geminiAgent, installed, { nativeId, cwd: heddle.folder, text: "two" }))
      const routing = model.asides.at(-1).usageMetadata.totalTokenCount
      yield* thread.send("three")
      expect((yield* costOf()).total.estimatedTokens / routing).toBeCloseTo(1, 0)
    }),
  )

  it.scopedLive("keeps the user's own telemetry, and then has those requests estimated", () =>
    Effect.gen(function* () {
      const { heddle, home, model, costOf } = yield* start(geminiAgent)
      const file = join(home, ".gemini", "settings.json")
      const telemetry = { enabled: true, target: "local", outfile: join(home, "own.log") }
      writeFileSync(file, JSON.stringify({ ...JSON.parse(readFileSync(file, "utf8")), telemetry }))
      yield* heddle.thread(["one"], FULL)
      expect(existsSync(telemetry.outfile)).toBe(true)
      expect((yield* costOf()).total.estimatedTokens / model.asides[0].usageMetadata.totalTokenCount).toBeCloseTo(1, 0)
    }),
  )
})

describe("the summary that Claude Code makes outside Heddle", () => {
  const compacted = Effect.gen(function* () {
    const world = yield* start(claudeAgent, delegating)
    const { heddle, installed } = world
    const thread = yield* heddle.thread([LONG, "!delegate look"], FULL)
    const { nativeId } = (yield* thread.get).providerThreads[0].nativeThreadRef
    yield* heddle.steps({ type: "restart" })
    yield* Effect.promise(() => resume(claudeAgent, installed, { nativeId, cwd: heddle.folder, text: "/compact" }))
    return { ...world, thread }
  })

  it.scopedLive("is counted when it joins its thread, and when the session is imported", () =>
    Effect.gen(function* () {
      const { heddle, thread, reader, served, costOf, expectAllCounted } = yield* compacted
      const [{ path }] = yield* reader.discover
      const imported = (threadId: string, lines: ReadonlyArray<string>) => {
        const copy = path.replace(/[^/]*$/, `${threadId}.jsonl`)
        writeFileSync(copy, lines.join("\n"))
        const done = heddle.dispatch({ type: "thread.import", threadId, path: copy, update: true })
        return Effect.map(Effect.zipRight(done, costOf(threadId)), ({ total }) => total)
      }
      const lines = readFileSync(path, "utf8").split("\n")
      const [all, summary] = [sum(served.whole), served.whole.at(-1)]
      yield* thread.send("next")
      yield* expectAllCounted

      const whole = yield* imported("whole", lines)
      expect([whole.tokenUsage.total, whole.estimatedTokens]).toEqual([all, undefined])

      // Claude Code writes its totals as it exits, so a session that is still open has none.
      const open = yield* imported(
        "open",
        lines.filter((line) => !line.includes('"cost-state"')),
      )
      expect(open.tokenUsage.total).toBe(all - summary)
      expect(open.estimatedTokens / summary).toBeCloseTo(1, 0)
      expect(open.costUsd * 1e12).toBeCloseTo(open.tokenUsage.total + open.estimatedTokens)

      // The totals come later, with another turn. No turn is imported again, and no token counts twice.
      const grown = yield* imported("open", readFileSync(path, "utf8").split("\n"))
      expect(yield* testThread(heddle, "open").statuses).not.toContain("rolled_back")
      expect(grown.costUsd * 1e12).toBeCloseTo(sum(served.whole), -3)
    }),
  )

  it.scopedLive("counts once if Heddle made it, and not in a fork that copies it", () =>
    Effect.gen(function* () {
      const { heddle, installed, reader, served, costOf, expectAllCounted } = yield* start(claudeAgent)
      const thread = yield* heddle.thread([LONG], FULL)
      yield* thread.compact
      const { nativeId } = (yield* thread.get).providerThreads[0].nativeThreadRef
      const outside = (...flags) =>
        Effect.promise(() => resume(claudeAgent, installed, { nativeId, cwd: heddle.folder, text: "two" }, ...flags))
      const forkId = randomUUID()
      yield* outside("--fork-session", "--session-id", forkId)
      const { path } = (yield* reader.discover).find((found) => found.nativeId === forkId)
      yield* heddle.dispatch({ type: "thread.import", threadId: "fork", path })
      const { total } = yield* costOf("fork")
      expect([total.tokenUsage.total, total.estimatedTokens]).toEqual([served.whole.at(-1), undefined])

      yield* Effect.all([outside(), thread.send("three"), expectAllCounted])
    }),
  )
})
