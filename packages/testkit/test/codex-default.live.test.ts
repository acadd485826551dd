/** Codex on its own default model, which calls tools from scripts, asks without waiting, and has newer subagents. */
import { existsSync, readFileSync, writeFileSync } from "node:fs"
import { join } from "node:path"
import { setTimeout } from "node:timers/promises"
import { describe, it } from "@effect/vitest"
import { sessionReader } from "@heddle/interchange/import"
import {
  type AgentHarness,
  awaitProjection,
  type Block,
  codexDefaultAgent,
  directedByPrompt,
  drain,
  runLive,
  type Scenario,
  type Script,
  script,
  scriptLine,
  type TestThread,
  withEcho,
} from "@heddle/testkit"
import * as Effect from "effect/Effect"
import * as Stream from "effect/Stream"
import { expect } from "vitest"
import { itemsOf } from "./scenarios/shared.ts"

const call = (name: string, input: object): Block => ({ type: "tool_call", name, input })
const shell = (cmd: string): string => scriptLine("exec_command", { cmd, login: false })
const agents = (name: string, input: object = {}): Block => call(`collaboration__${name}`, input)

/** Answers each listed prompt with its blocks, one for each request. */
const playing =
  (parts: Readonly<Record<string, ReadonlyArray<Block>>>): Script =>
  (request) => {
    const { messages, prompts } = request.history
    const blocks = parts[prompts.at(-1)]
    if (blocks === undefined) return directedByPrompt(request)
    const results = messages
      .slice(messages.findLastIndex(({ role }) => role === "user"))
      .filter(({ role }) => role === "tool")
    return { blocks: [blocks[results.length] ?? { type: "text", text: "done" }] }
  }

const live = (title: string, parts: Parameters<typeof playing>[0], run: Scenario["run"], agent = codexDefaultAgent) =>
  it.live(title, () => runLive({ name: title, script: playing(parts), run }, agent))

const fullAccess = (heddle: AgentHarness) => heddle.thread([], { runtimeMode: "full-access" })

/** The items of a turn after its prompt. */
const workOf = (thread: TestThread, prompt: string) =>
  Effect.flatMap(thread.send(prompt), ({ id }) => Effect.map(thread.get, (view) => itemsOf(view, id).slice(1)))

const waiting = (heddle: AgentHarness, { id }: TestThread) =>
  heddle.steps({ type: "await_run_status", threadId: id, ordinal: 1, status: "waiting" })

describe("a script", () => {
  live("shows as the command, the change or the steps that it made", {}, (heddle) =>
    Effect.gen(function* () {
      const thread = yield* fullAccess(heddle)
      const done = { type: "assistant_message", text: "done" }
      expect(yield* workOf(thread, "!shell echo one")).toMatchObject([{ name: "shell", output: "one\n" }, done])
      expect(yield* workOf(thread, "!write a.txt hi")).toMatchObject([{ changes: [{ path: "a.txt" }] }, done])
      expect(yield* workOf(thread, "!steps a b")).toMatchObject([{ type: "plan" }, done])
      const { runs } = yield* thread.get
      expect(runs[0].servingModel).not.toBe("gpt-5.5")
      heddle.whenLive((requests) =>
        expect(JSON.stringify(requests[1].body)).toContain('await tools.exec_command({\\"cmd'),
      )

      yield* thread.rollback({ toRun: 1 })
      expect(existsSync(join(heddle.folder, "a.txt"))).toBe(false)
      expect(yield* (yield* thread.fork()).send("forked")).toMatchObject({ status: "completed" })
    }),
  )

  live(
    "shows itself if the model got more from it than its calls show",
    { sum: [script(shell("echo one"), "text(6 * 7)")], boom: [script('throw new Error("boom")')] },
    (heddle) =>
      Effect.gen(function* () {
        const thread = yield* fullAccess(heddle)
        expect(yield* workOf(thread, "sum")).toMatchObject([
          { name: "shell" },
          { name: "exec", status: "completed", output: expect.stringContaining("42") },
          { text: "done" },
        ])
        expect(yield* workOf(thread, "boom")).toMatchObject([{ name: "exec", status: "failed" }, { text: "done" }])
      }),
  )

  live("shows a command that the sandbox refused", {}, (heddle) =>
    Effect.gen(function* () {
      const thread = yield* heddle.thread([], { interactionMode: "plan" })
      expect(yield* workOf(thread, "!shell touch no.txt")).toMatchObject([
        { type: "tool_call", output: expect.stringContaining("Read-only file system") },
        { text: "done" },
      ])
    }),
  )

  live("asks for each of its calls", { two: [script(shell("touch a"), shell("touch b"))] }, (heddle) =>
    Effect.gen(function* () {
      const thread = yield* heddle.thread()
      const { runId } = yield* thread.post("two")
      yield* waiting(heddle, thread)
      yield* thread.respond("accept")
      yield* awaitProjection(heddle.api, thread.id, ({ requests }) => requests.length === 2)
      yield* thread.respond("decline")
      expect(itemsOf(yield* thread.idle, runId).slice(1)).toMatchObject([
        { name: "shell", status: "completed" },
        { name: "shell", status: "declined" },
        { text: "done" },
      ])
      expect(["a", "b"].map((name) => existsSync(join(heddle.folder, name)))).toEqual([true, false])
    }),
  )

  live(
    "leaves a person's edit alone in a rollback",
    { edit: [script(shell("echo run > run.txt"), "text(6 * 7)"), call("clock__sleep", { duration_ms: 60_000 })] },
    (heddle) =>
      Effect.gen(function* () {
        const thread = yield* fullAccess(heddle)
        yield* thread.post("edit")
        yield* awaitProjection(heddle.api, thread.id, ({ turnItems }) =>
          turnItems.some((item) => item.type === "tool_call" && item.name === "sleep"),
        )
        // Files are dated by the machine's clock, and this edit must fall clearly after the call.
        yield* Effect.promise(() => setTimeout(300))
        writeFileSync(join(heddle.folder, "person.txt"), "person")
        yield* thread.interrupt
        expect((yield* thread.idle).checkpoints.at(-1).files).toMatchObject([{ path: "run.txt" }])
        yield* thread.rollback({ toRun: 0 })
        expect(readFileSync(join(heddle.folder, "person.txt"), "utf8")).toBe("person")
      }),
  )

  live(
    "that outlasts its turn does its later work in plain sight",
    {
      start: [script("await yield_control()", shell("until [ -e go ]; do sleep 0.05; done"), shell("touch late.txt"))],
      go: [script(shell("touch go; until [ -e late.txt ]; do sleep 0.05; done"))],
    },
    (heddle) =>
      Effect.gen(function* () {
        const thread = yield* fullAccess(heddle)
        yield* thread.send("start")
        expect(yield* workOf(thread, "go")).toContainEqual(
          expect.objectContaining({
            input: expect.objectContaining({ command: expect.stringContaining("touch late") }),
          }),
        )
      }),
  )
})

describe("a question", () => {
  const question = call("request_user_input_async", { questions: [{ title: "Which one?", options: ["a", "b"] }] })
  const answer = { type: "user_message", text: "> Which one?\n\nb" }
  const replied = { type: "assistant_message", text: `re: ${answer.text}` }

  const asked = (heddle: AgentHarness, prompt: string, lastText: string) =>
    Effect.gen(function* () {
      const thread = yield* fullAccess(heddle)
      yield* thread.post(prompt)
      yield* waiting(heddle, thread)
      const { requests } = yield* awaitProjection(heddle.api, thread.id, ({ turnItems }) =>
        turnItems.some((item) => "text" in item && item.text === lastText),
      )
      expect(requests).toMatchObject([{ questions: [{ question: "Which one?", options: [{ label: "a" }, {}] }] }])
      return thread
    })

  // An answer that crosses the end of Codex's turn may be in its session unseen, and rightly costs the run its cursor.
  const turnEnded = Effect.unsafeMakeLatch(false)
  const noteEnd = ({ method }) => (method === "turn/completed" ? turnEnded.open : Effect.void)
  const watched = {
    ...codexDefaultAgent,
    provider: ({ connect }) =>
      codexDefaultAgent.provider({
        connect: Effect.map(connect, ({ send, frames }) => ({ send, frames: Stream.tap(frames, noteEnd) })),
      }),
  }

  live(
    "keeps its run open past the model's last word, and the answer goes on from there",
    {},
    (heddle) =>
      Effect.gen(function* () {
        const thread = yield* asked(heddle, "!ask a b", "done")
        yield* turnEnded.await
        yield* thread.respond(["b"])
        const { runs, turnItems } = yield* thread.idle
        expect(runs).toMatchObject([{ status: "completed" }])
        expect(turnItems.slice(-2)).toMatchObject([answer, replied])

        const fork = yield* thread.fork()
        yield* fork.send("next")
        expect((yield* fork.get).contextTransfers).toMatchObject([{ resolution: { strategy: "native_fork" } }])
      }),
    watched,
  )

  live(
    "is answered into the turn that is still under way, whose work meanwhile is the run's",
    { busy: [question, script(shell("touch run.txt")), call("clock__sleep", { duration_ms: 60_000 })] },
    (heddle) =>
      Effect.gen(function* () {
        const thread = yield* asked(heddle, "busy", "busy")
        yield* awaitProjection(heddle.api, thread.id, ({ turnItems }) =>
          turnItems.some((item) => item.type === "tool_call" && item.name === "sleep"),
        )
        yield* thread.respond(["b"])
        const { turnItems, checkpoints } = yield* thread.idle
        expect(turnItems.slice(-2)).toMatchObject([answer, replied])
        expect(checkpoints.at(-1).files).toMatchObject([{ path: "run.txt" }])
      }),
  )

  live("whose late answer a hook blocks keeps that answer from every model, and its prompt stays", {}, (heddle) =>
    Effect.gen(function* () {
      const hook = "! grep -q 'Which one' || { echo no answers >&2; exit 2; }"
      yield* Effect.promise(() => codexDefaultAgent.addPromptHook(join(heddle.data, "../home"), hook))
      const thread = yield* asked(heddle, "!ask a b", "done")
      yield* drain
      yield* thread.respond(["b"])
      yield* thread.idle
      yield* thread.post("next")
      yield* thread.idle
      heddle.whenLive((requests) => expect(requests.at(-1).history.prompts).toEqual(["!ask a b", "next"]))
    }),
  )

  for (const [decision, status] of [
    ["decline", "completed"],
    ["cancel", "interrupted"],
  ] as const) {
    live(`ends its run as ${status} on a ${decision}`, {}, (heddle) =>
      Effect.gen(function* () {
        const thread = yield* asked(heddle, "!ask a b", "done")
        yield* thread.respond(decision)
        yield* thread.idle
        yield* thread.send("next")
        expect(yield* thread.statuses).toEqual([status, "completed"])
      }),
    )
  }
})

describe("a subagent", () => {
  const wait = agents("wait_agent")
  live(
    "nests under the call that gave it work, and its answer and cost are the run's, after a restart too",
    {
      first: [agents("spawn_agent", { task_name: "kid", message: "!shell touch inner.txt" }), wait],
      second: [agents("followup_task", { target: "kid", message: "more" }), wait],
    },
    (heddle) =>
      Effect.gen(function* () {
        const thread = yield* fullAccess(heddle)
        const split = (items) => [items.filter((item) => !item.parentItemId), items.filter((item) => item.parentItemId)]
        const [own, nested] = split(yield* workOf(thread, "first"))
        expect(own).toMatchObject([{ name: "spawnAgent" }, {}, {}, { text: "done" }])
        expect(own).toContainEqual(expect.objectContaining({ name: "agentAnswer", output: "done" }))
        expect(nested).toMatchObject([{ name: "shell", parentItemId: own[0].id }, { text: "done" }])

        yield* heddle.steps({ type: "restart" })
        const [again, more] = split(yield* workOf(thread, "second"))
        expect(again[0]).toMatchObject({ name: "sendInput" })
        expect(more).toMatchObject([{ text: "re: more", parentItemId: again[0].id }])

        const { byModel } = yield* heddle.api["cost.get"]({})
        const [{ servingModel }] = (yield* thread.get).runs
        heddle.whenLive(({ length }) =>
          expect(byModel).toMatchObject([{ key: servingModel, tokenUsage: { output: 5 * length } }]),
        )
        yield* thread.rollback({ toRun: 0 })
        expect(existsSync(join(heddle.folder, "inner.txt"))).toBe(false)
      }),
  )
})

live(
  "a session imports as the items that its runs showed, with all of its tokens",
  {
    sum: [script(shell("echo one"), "text(6 * 7)"), call("send_message_to_user_async", { message: "Nearly there" })],
    team: [agents("spawn_agent", { task_name: "kid", message: "!shell echo inner" }), agents("wait_agent")],
  },
  (heddle) =>
    Effect.gen(function* () {
      const thread = yield* heddle.thread(["!shell echo one", "!write a.txt hi", "team", "sum"], {
        runtimeMode: "full-access",
      })
      const reader = sessionReader({ environments: [{ CODEX_HOME: join(heddle.data, "../home/.codex-default") }] })
      const [{ path }] = yield* reader.discover
      const other = yield* withEcho({ importer: Effect.succeed({ ...reader, price: () => null }) })
      yield* other.dispatch({ type: "thread.import", threadId: "imported", path })

      // A subagent works beside its parent, so the order of their items is not fixed.
      const outline = ({ runs, turnItems }) =>
        runs.map(({ id, tokenUsage }) => ({
          tokenUsage,
          items: turnItems
            .filter(({ runId }) => runId === id)
            .map((item) => `${item.parentItemId ? "nested " : ""}${item.name ?? item.type} ${item.text ?? item.output}`)
            .sort(),
        }))
      expect(outline(yield* other.api["thread.get"]({ threadId: "imported" }))).toEqual(outline(yield* thread.get))
    }).pipe(Effect.scoped),
)
