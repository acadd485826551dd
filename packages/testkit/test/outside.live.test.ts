/** What the conformance suite leaves out of turns that are made outside Heddle, since it is particular to an agent. */
import { mkdirSync } from "node:fs"
import { join } from "node:path"
import { expect, it } from "@effect/vitest"
import { echoProvider } from "@heddle/providers/echo"
import {
  assertSameView,
  claudeAgent,
  codexAgent,
  directedByPrompt,
  geminiAgent,
  opencodeAgent,
  scratchFolder,
  scriptedModel,
} from "@heddle/testkit"
import * as Effect from "effect/Effect"
import * as FiberRef from "effect/FiberRef"
import * as LogLevel from "effect/LogLevel"
import { startHarness } from "../src/harness/harness.ts"
import { providerWithOutside, resume } from "./sessions/outside.ts"

const start = (agent, hook?: string) =>
  Effect.gen(function* () {
    yield* Effect.locallyScoped(FiberRef.currentMinimumLogLevel, LogLevel.Warning)
    const root = yield* scratchFolder
    const home = join(root, "home")
    mkdirSync(home)
    const model = yield* scriptedModel([agent.dialect], directedByPrompt)
    const installed = yield* agent.install({ home, modelUrl: model.url })
    if (hook !== undefined) yield* Effect.promise(() => agent.addPromptHook(home, hook))
    const providers = Effect.map(providerWithOutside(agent, installed), (provider) => ({
      providers: [provider, echoProvider],
      kill: Effect.void,
    }))
    const heddle = yield* startHarness({ root, instanceId: agent.instanceId, providers })
    yield* Effect.addFinalizer(() => heddle.verify)
    const thread = yield* heddle.thread(["one"], { runtimeMode: "full-access" })
    const { nativeId } = (yield* thread.get).providerThreads[0].nativeThreadRef
    const outside = (text: string, ...flags: ReadonlyArray<string>) =>
      Effect.promise(() => resume(agent, installed, { nativeId, cwd: heddle.folder, text }, ...flags))
    /** Sends a message, for which the model must get what the thread shows. */
    const send = (text: string) =>
      Effect.gen(function* () {
        expect(yield* thread.send(text)).toMatchObject({ status: "completed", error: null })
        const view = yield* thread.get
        assertSameView(model.requests, view.visibleTurnItems)
        return view
      })
    return { heddle, model, thread, outside, send }
  })

// Codex lets nobody else into a thread that Heddle has open.
it.scopedLive.each([claudeAgent, opencodeAgent, geminiAgent])(
  "$name goes on outside while Heddle has it open",
  (agent) =>
    Effect.gen(function* () {
      const { thread, outside, send } = yield* start(agent)
      yield* outside("two")
      yield* send("three")
      yield* outside("four")
      expect((yield* send("five")).contextTransfers).toEqual([])
      expect(yield* thread.prompts).toEqual(["one", "two", "three", "four", "five"])
    }),
)

it.scopedLive.each([
  { agent: claudeAgent, text: "/compact", flags: [] },
  { agent: codexAgent, text: "two", flags: ["-c", "model_auto_compact_token_limit=1"] },
])("$agent.name compacts outside, and Heddle goes on from the summary or from before it", ({ agent, text, flags }) =>
  Effect.gen(function* () {
    const { heddle, thread, outside, send } = yield* start(agent)
    yield* send("more")
    yield* heddle.steps({ type: "restart" })
    yield* outside(text, ...flags)
    const view = yield* send("three")
    expect(view.turnItems.filter(({ type }) => type === "compaction")).toHaveLength(1)
    expect(view.contextTransfers).toEqual([])
    yield* thread.rollback({ toRun: 2 })
    yield* send("four")
    expect(yield* thread.prompts).toEqual(["one", "more", "four"])
  }),
)

it.scopedLive.each([claudeAgent, codexAgent])(
  "a message that a hook blocks in $name itself reaches no model",
  (agent) =>
    Effect.gen(function* () {
      const { heddle, model, thread, outside } = yield* start(agent, "if grep -q SECRET; then echo No >&2; exit 2; fi")
      yield* heddle.steps({ type: "restart" })
      yield* Effect.exit(outside("my SECRET"))
      yield* outside("two")
      expect(yield* thread.send("three")).toMatchObject({ status: "completed" })
      yield* thread.send("four", { modelSelection: { instanceId: "echo" } })
      expect(yield* thread.prompts).toEqual(["one", "two", "three", "four"])
      expect(JSON.stringify(model.requests.map(({ body }) => body))).not.toContain("SECRET")
    }),
)

it.scopedLive("a turn from a terminal that has not seen Heddle's last one joins after it", () =>
  Effect.gen(function* () {
    const { heddle, thread, outside, send } = yield* start(claudeAgent)
    const { events } = yield* heddle.api["events.read"]({ threadId: thread.id })
    const { position } = events.find(({ type }) => type === "run.ended").data
    yield* send("two")
    yield* outside("stale", "--resume-session-at", position)
    yield* send("three")
    expect(yield* thread.prompts).toEqual(["one", "two", "stale", "three"])
  }),
)

it.scopedLive.each([claudeAgent, codexAgent, opencodeAgent, geminiAgent])(
  "nothing that Heddle itself does in $name passes for a person's turn",
  (agent) =>
    Effect.gen(function* () {
      const { heddle, model, thread } = yield* start(agent)
      const on = (instanceId: string) => ({ modelSelection: { instanceId } })
      yield* thread.send("<system-reminder>typed</system-reminder>")
      yield* thread.send("elsewhere", on("echo"))
      yield* thread.send("/not-a-command", on(agent.instanceId))
      yield* thread.post("!shell sleep 1")
      yield* thread.post("steer", { dispatchMode: { type: "steer_active" } })
      yield* thread.send("queued")
      yield* thread.compact
      yield* thread.post("!hold")
      yield* Effect.zipRight(model.held, thread.interrupt)
      yield* thread.idle
      yield* thread.send("!refuse unauthorized")
      yield* heddle.dispatch({ type: "compact", threadId: thread.id, strategy: "local" })
      yield* thread.idle
      yield* thread.rollback({ toRun: 1, restoreFiles: false })
      yield* thread.send("again")
      yield* thread.fork()
      expect((yield* thread.get).turnItems.filter(({ code }) => code === "outside_turn")).toEqual([])
      expect((yield* thread.get).runs).toHaveLength(12)
    }),
)
