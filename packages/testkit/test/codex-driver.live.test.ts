import { execFileSync } from "node:child_process"
import { appendFileSync, existsSync, mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs"
import { readFile } from "node:fs/promises"
import { tmpdir } from "node:os"
import { join } from "node:path"
import { assert, describe, it } from "@effect/vitest"
import type { Ask, ItemStatus, Reply, RunActivity } from "@heddle/contracts"
import type {
  NativeCursor,
  Prompt,
  ProviderItem,
  ProviderSession,
  RunChannel,
  RunResult,
  SessionOrigin,
  SessionSettings,
  UsageReport,
} from "@heddle/core"
import { codexTransport } from "@heddle/providers/codex"
import * as Deferred from "effect/Deferred"
import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import * as Fiber from "effect/Fiber"
import * as Predicate from "effect/Predicate"
import * as PubSub from "effect/PubSub"
import * as Scope from "effect/Scope"
import * as TestClock from "effect/TestClock"
import { codexAgent } from "../src/agents/codex.ts"
import type { Dialect } from "../src/model/dialect.ts"
import { directedByPrompt, type Script } from "../src/model/script.ts"
import { scriptedModel } from "../src/model/server.ts"

const PIXEL = {
  mimeType: "image/png",
  base64: "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8BQDwAEhQGAhKmMIQAAAABJRU5ErkJggg==",
}

const MCP_SERVER = `require("node:readline").createInterface({ input: process.stdin }).on("line", (line) => {
  const { id, method, params } = JSON.parse(line)
  const result = {
    initialize: { protocolVersion: params?.protocolVersion, capabilities: { tools: {} }, serverInfo: { name: "table", version: "1" } },
    "tools/list": { tools: [{ name: "ping", inputSchema: { type: "object" } }] },
    "tools/call": { content: [{ type: "text", text: "pong" }] },
  }[method]
  const answer = result ? { result } : { error: { code: -32601, message: "Unknown method" } }
  if (id !== undefined) console.log(JSON.stringify({ jsonrpc: "2.0", id, ...answer }))
})`

/** For what only Codex has: the prompt `!item JSON` makes the model send that output item as it is. */
const rawItems: Dialect = {
  ...codexAgent.dialect,
  stream: (answer, request) => {
    const [block] = answer.blocks
    const json = block?.type === "text" ? /^re: !item (.*)/.exec(block.text)?.[1] : undefined
    if (json === undefined) return codexAgent.dialect.stream(answer, request)
    const { opening, closing } = codexAgent.dialect.stream({ ...answer, blocks: [] }, request)
    const item = { id: `raw_${request.serial}`, call_id: `raw_${request.serial}`, ...JSON.parse(json) }
    const event = "response.output_item.done"
    return { opening, closing: [{ event, data: { type: event, item } }, ...closing] }
  },
}
const callOf = (namespace: string, name: string, input: object): string =>
  `!item ${JSON.stringify({ type: "function_call", namespace, name, arguments: JSON.stringify(input) })}`

/** A channel that keeps what it is told. */
const fakeRun = (reply: Reply = { decision: "accept" }) =>
  Effect.gen(function* () {
    const stop = yield* Deferred.make<void>()
    const streaming = yield* Deferred.make<void>()
    const seen = {
      items: [] as (ProviderItem & { readonly status: ItemStatus })[],
      deltas: [] as string[],
      asks: [] as Ask[],
      usage: [] as UsageReport[],
      activity: [] as RunActivity[],
    }
    const interrupt = Deferred.succeed(stop, undefined)
    const channel: RunChannel = {
      takeSteer: Effect.succeed(null),
      steerWaits: Effect.never,
      start: () => Effect.void,
      delta: (_, text) =>
        Effect.sync(() => seen.deltas.push(text)).pipe(Effect.zipRight(Deferred.succeed(streaming, undefined))),
      finish: (_, item, status = "completed") => Effect.sync(() => seen.items.push({ ...item, status })),
      usage: (report) => Effect.sync(() => seen.usage.push(report)),
      activity: (activity) => Effect.sync(() => seen.activity.push(activity)),
      deltaNow: (key, text) => Effect.runSync(channel.delta(key, text)),
      heartbeat: Effect.void,
      detach: () => Effect.void,
      ask: (ask) =>
        Effect.gen(function* () {
          seen.asks.push(ask)
          if ("decision" in reply && reply.decision === "cancel") yield* interrupt
          return reply
        }),
      interrupted: Deferred.await(stop),
    }
    return { channel, seen, interrupt, streaming: Deferred.await(streaming) }
  })

const cursorOf = ({ nativeId }: ProviderSession, { position }: RunResult): NativeCursor => {
  assert(position !== null, "The run has no position")
  return { nativeId, position }
}

const say = (session: ProviderSession, prompt: string | Prompt, reply?: Reply) =>
  Effect.gen(function* () {
    const { channel, seen } = yield* fakeRun(reply)
    const result = yield* session.turn(typeof prompt === "string" ? { text: prompt, images: [] } : prompt, channel)
    return { ...seen, result, cursor: cursorOf(session, result) }
  })

/** Starts a turn and leaves it running. */
const begin = (session: ProviderSession, text: string) =>
  Effect.gen(function* () {
    const run = yield* fakeRun()
    return { ...run, ended: Fiber.join(yield* Effect.fork(session.turn({ text, images: [] }, run.channel))) }
  })

const isRunning = (pid: number): boolean => {
  try {
    return !execFileSync("ps", ["-o", "stat=", "-p", String(pid)], { encoding: "utf8" }).startsWith("Z")
  } catch {
    return false
  }
}

const setUp = (options: { readonly script?: Script; readonly args?: ReadonlyArray<string> } = {}) =>
  Effect.gen(function* () {
    const home = yield* Effect.acquireRelease(
      Effect.sync(() => mkdtempSync(join(tmpdir(), "heddle-codex-"))),
      (folder) => Effect.sync(() => rmSync(folder, { recursive: true, force: true })),
    )
    const cwd = join(home, "work")
    mkdirSync(cwd)
    const model = yield* scriptedModel([rawItems], options.script)
    const { config, forgetSessions } = yield* codexAgent.install({ home, modelUrl: model.url })
    assert(Predicate.hasProperty(config, "command"))

    // Each start leaves its process id, which is also that of its group.
    const starts = join(home, "starts")
    const transport = codexTransport({
      command: "sh",
      args: ["-c", `echo $$ >> "${starts}"; exec "$@"`, "sh", String(config.command), ...(options.args ?? [])],
      env: { PATH: process.env.PATH ?? "", ...config.env },
    })
    const methods = yield* PubSub.unbounded<unknown>()
    const provider = yield* codexAgent.provider({
      connect: Effect.map(transport.connect, ({ send, frames }) => ({
        frames,
        send: (frame) => Effect.zipLeft(send(frame), PubSub.publish(methods, frame.method)),
      })),
    })
    const pids = () => readFileSync(starts, "utf8").trim().split("\n").map(Number)

    const open = (origin: SessionOrigin = { way: "new" }, settings: Partial<SessionSettings> = {}) =>
      Effect.gen(function* () {
        const scope = yield* Effect.acquireRelease(Scope.make(), (scope) => Scope.close(scope, Exit.void))
        const defaults = { cwd, model: null, effort: null, instructions: null } as const
        const session = yield* Scope.extend(
          provider.open(origin, { ...defaults, runtimeMode: "full-access", interactionMode: "default", ...settings }),
          scope,
        )
        return { ...session, close: Scope.close(scope, Exit.void) }
      })

    return {
      home,
      cwd,
      model,
      provider,
      forgetSessions,
      open,
      pids,
      /** Listens from now on, and gives an effect that waits until the driver has sent that method. */
      watchFor: (method: string) =>
        Effect.map(PubSub.subscribe(methods), (sent) => Effect.repeat(sent.take, { until: (next) => next === method })),
      start: (settings: Partial<SessionSettings>) => open({ way: "new" }, settings),
      signal: (signal: NodeJS.Signals) => process.kill(-Number(pids().at(-1)), signal),
      has: (path: string) => existsSync(join(cwd, path)),
      received: () => model.requests.at(-1) ?? assert.fail("The model was never called"),
      /** Runs a long command, and gives the id of a process that it started. */
      beginCommand: (session: ProviderSession) =>
        Effect.gen(function* () {
          const pipe = join(home, `pipe-${model.requests.length}`)
          execFileSync("mkfifo", [pipe])
          const run = yield* begin(session, `!shell sleep 1000 & echo $! > ${pipe}; wait`)
          const pid = Number(yield* Effect.promise(() => readFile(pipe, "utf8")))
          assert.isTrue(isRunning(pid))
          return { ...run, pid }
        }),
    }
  })

describe("items", () => {
  it.scoped("reports text, reasoning, commands, edits, steps and questions", () =>
    Effect.gen(function* () {
      const codex = yield* setUp()
      writeFileSync(join(codex.cwd, "AGENTS.md"), "Be brief.")
      const session = yield* codex.open()

      const thought = yield* say(session, { text: "!think a\u2028b", images: [PIXEL] })
      assert.deepStrictEqual(thought.items, [
        { type: "reasoning", text: "a\u2028b", status: "completed" },
        { type: "assistant_message", text: "re: !think a\u2028b", status: "completed" },
      ])
      assert.deepStrictEqual(thought.deltas, ["a\u2028", "b", "re: !th", "ink a\u2028b"])
      assert.deepStrictEqual(codex.received().history.prompts, ["!think a\u2028b"])
      assert.strictEqual(codex.received().imageCount, 1)

      const command = yield* say(session, "!shell echo out; exit 3")
      assert.deepInclude(command.items[0], { name: "shell", output: "out\n", exitCode: 3, status: "failed" })
      assert.lengthOf(command.usage, 2)

      assert.deepInclude((yield* say(session, "!write a.txt one")).items[0], {
        changes: [{ path: "a.txt", kind: "added", diff: "--- /dev/null\n+++ b/a.txt\n@@ -0,0 +1,1 @@\n+one\n" }],
      })
      assert.deepInclude((yield* say(session, "!steps read")).items[0], {
        steps: [{ text: "read", status: "pending" }],
      })

      const search = { type: "web_search_call", status: "completed", action: { type: "search", query: "looms" } }
      assert.deepInclude((yield* say(session, `!item ${JSON.stringify(search)}`)).items[0], { name: "web_search" })

      const question = yield* say(session, "!ask red blue", { answers: { choice: ["blue"] } })
      assert.deepStrictEqual(
        question.asks[0]?.questions?.[0]?.options.map(({ label }) => label),
        ["red", "blue"],
      )
      assert.include(codex.received().messages.at(-1)?.text, "blue")
    }),
  )

  for (const way of ["new", "resume", "fork"] as const) {
    it.scoped(`shows what the sandbox refused, in its place, in a ${way} thread`, () =>
      Effect.gen(function* () {
        const codex = yield* setUp()
        const plan = { interactionMode: "plan" } as const
        const first = yield* codex.start(plan)
        const { cursor } = yield* say(first, "!shell touch earlier")
        yield* first.close
        const session = yield* codex.open(way === "new" ? { way } : { way, cursor }, plan)

        const command = yield* say(session, "!shell touch a.txt")
        assert.deepStrictEqual(
          command.items.map(({ type }) => type),
          ["tool_call", "assistant_message"],
        )
        const input = { command: "touch a.txt", cwd: codex.cwd }
        assert.deepInclude(command.items[0], { name: "shell", input, exitCode: 1, status: "failed" })

        const [patch] = (yield* say(session, "!write a.txt text")).items
        const output = codex.received().messages.at(-1)?.text
        assert.deepInclude(patch, { name: "apply_patch", output, status: "declined" })
      }),
    )
  }

  it.scoped("shows a script, and with it the command in it that the sandbox refused", () =>
    Effect.gen(function* () {
      const session = yield* (yield* setUp()).start({ model: "gpt-6-sol", interactionMode: "plan" })
      const input = `text(await tools.exec_command({ cmd: "touch a.txt", login: false }))`
      const { items } = yield* say(
        session,
        `!item ${JSON.stringify({ type: "custom_tool_call", name: "exec", input })}`,
      )
      assert.deepInclude(items[0], { name: "exec", input })
      // On a busy machine Codex can miss what so short a command printed, but not how it ended.
      assert.match(JSON.stringify(items[0]), /touch: |exit_code\W+1\b/)
    }),
  )

  it.scoped("shows a call that no tool took", () =>
    Effect.gen(function* () {
      const session = yield* (yield* setUp()).open()
      const { items } = yield* say(session, callOf("loom", "weave", { rows: 2 }))
      assert.deepInclude(items[0], { name: "weave", input: { rows: 2 }, status: "failed" })
    }),
  )

  it.scoped("replaces half a surrogate pair in instructions, seeded history and prompts", () =>
    Effect.gen(function* () {
      const codex = yield* setUp()
      const session = yield* codex.start({ instructions: "rule \ud83d" })
      yield* session.seed([{ role: "user", text: "\ude00 seeded", images: [] }])
      yield* say(session, "😀 \\ud83d \\\ud83d")
      assert.include(codex.received().system, "rule \ufffd")
      assert.deepStrictEqual(codex.received().history.prompts, ["\ufffd seeded", "😀 \\ud83d \\\ufffd"])
    }),
  )

  it.scoped("asks before an MCP tool call, once for the session if told so", () =>
    Effect.gen(function* () {
      const codex = yield* setUp()
      const server = join(codex.home, "mcp.cjs")
      writeFileSync(server, MCP_SERVER)
      appendFileSync(
        join(codex.home, ".codex/config.toml"),
        `[mcp_servers.table]\ncommand = "node"\nargs = ["${server}"]\nrequired = true\n`,
      )
      const session = yield* codex.start({ runtimeMode: "approval-required" })
      const ping = callOf("mcp__table", "ping", {})

      assert.notStrictEqual((yield* say(session, ping, { decision: "decline" })).items[0]?.status, "completed")
      const first = yield* say(session, ping, { decision: "acceptForSession" })
      assert.deepInclude(first.asks[0], { kind: "tool", toolName: "mcp__table__ping" })
      const second = yield* say(session, ping)
      assert.isEmpty(second.asks)
      assert.deepInclude(second.items[0], { name: "mcp__table__ping", output: "pong", status: "completed" })
    }),
  )

  it.scoped("relays a sub-agent's approvals and usage, and outlasts its turn", () =>
    Effect.gen(function* () {
      const script: Script = (request) => {
        const agent = /"agent_id":"([^"]+)"/.exec(request.messages.at(-1)?.text ?? "")?.[1]
        const reply = directedByPrompt(request)
        if (agent === undefined) return reply
        const text = `re: ${callOf("multi_agent_v1", "wait_agent", { targets: [agent] })}`
        return { ...reply, blocks: [{ type: "text", text }] }
      }
      const codex = yield* setUp({ script })
      const session = yield* codex.start({ runtimeMode: "approval-required" })

      const run = yield* say(session, callOf("multi_agent_v1", "spawn_agent", { message: "!write child.txt hi" }))
      assert.deepStrictEqual(
        run.asks[0]?.changes?.map(({ path }) => path),
        ["child.txt"],
      )
      assert.isTrue(codex.has("child.txt"))
      const shown = (nested: boolean) =>
        run.items
          .filter((item) => "parentKey" in item === nested)
          .map((item) => (item.type === "tool_call" ? item.name : item.type))
      assert.deepStrictEqual(shown(false), ["spawnAgent", "wait", "assistant_message"])
      assert.deepStrictEqual(shown(true), ["file_change", "assistant_message"])
      assert.lengthOf(run.usage, codex.model.requests.length)
    }),
  )
})

describe("permissions", () => {
  it.scoped("carries out each of the four decisions", () =>
    Effect.gen(function* () {
      const codex = yield* setUp()
      const session = yield* codex.start({ runtimeMode: "approval-required" })

      for (const prompt of ["!shell touch no", "!write no text"]) {
        assert.strictEqual((yield* say(session, prompt, { decision: "decline" })).items[0]?.status, "declined")
        assert.strictEqual((yield* say(session, prompt, { decision: "cancel" })).result.outcome, "interrupted")
        assert.isFalse(codex.has("no"))
      }

      // It exits with 0 even if the write is refused, so Codex would not try again outside the sandbox.
      const append = "!shell echo x >> log; true"
      assert.include((yield* say(session, append, { decision: "accept" })).asks[0]?.command, "echo x >> log")
      assert.lengthOf((yield* say(session, append, { decision: "acceptForSession" })).asks, 1)
      assert.isEmpty((yield* say(session, append)).asks)
      assert.strictEqual(readFileSync(join(codex.cwd, "log"), "utf8"), "x\nx\nx\n")
    }),
  )

  it.scoped("changes no file in plan mode, and leaves it again", () =>
    Effect.gen(function* () {
      const codex = yield* setUp()
      const planning = yield* codex.start({ interactionMode: "plan" })
      yield* say(planning, "!write a.txt text")
      yield* say(planning, "!shell touch a.txt")
      const { items, cursor } = yield* say(planning, "!plan Do it")
      assert.deepStrictEqual(items, [{ type: "plan", text: "Do it\n", status: "completed" }])
      assert.isFalse(codex.has("a.txt"))

      yield* planning.close
      yield* say(yield* codex.open({ way: "resume", cursor }), "!write a.txt text")
      assert.isTrue(codex.has("a.txt"))
      assert.include(codex.received().system.split("<collaboration_mode>").at(-1), "Default mode")
    }),
  )
})

describe("history", () => {
  for (const way of ["resume", "fork"] as const) {
    it.scoped(`applies changed and cleared settings on ${way}`, () =>
      Effect.gen(function* () {
        const codex = yield* setUp()
        const other = join(codex.cwd, "other")
        mkdirSync(other)
        let session = yield* codex.start({ instructions: "Speak French." })
        let { cursor } = yield* say(session, "alpha")
        assert.include(codex.received().system, "Speak French.")
        const reopen = (settings: Partial<SessionSettings>, prompt: string) =>
          Effect.gen(function* () {
            yield* session.close
            session = yield* codex.open({ way, cursor }, settings)
            const run = yield* say(session, prompt)
            cursor = run.cursor
            return run
          })

        const changed = { cwd: other, effort: "high", instructions: "Speak Dutch." }
        const run = yield* reopen({ ...changed, runtimeMode: "approval-required" }, "!shell touch here")
        assert.deepStrictEqual([run.asks.length, codex.has("other/here")], [1, true])
        assert.nestedInclude(codex.received().body, { "reasoning.effort": "high" })
        yield* reopen(changed, "beta")
        assert.lengthOf(codex.received().system.match(/Speak Dutch\./g) ?? [], 1)

        yield* reopen({}, "gamma")
        assert.nestedInclude(codex.received().body, { "reasoning.effort": "medium" })
        assert.include(codex.received().system, "earlier for this conversation no longer apply")

        const switched = yield* reopen({ model: "gpt-6-sol" }, "delta")
        assert.deepStrictEqual([codex.received().model, switched.usage.at(-1)?.model], ["gpt-6-sol", "gpt-6-sol"])
        yield* reopen({}, "last")
        assert.strictEqual(codex.received().model, "gpt-5.5")
        assert.deepStrictEqual(codex.received().history.prompts, [
          "alpha",
          "!shell touch here",
          "beta",
          "gamma",
          "delta",
          "last",
        ])
        assert.lengthOf(codex.pids(), 1)
      }),
    )
  }

  it.scoped("keeps seeded messages in forks from the turn that followed them, while the source runs", () =>
    Effect.gen(function* () {
      const codex = yield* setUp()
      const source = yield* codex.open()
      const alpha = yield* say(source, "alpha")
      yield* source.seed([
        // With no hook to get past, it is given like any other.
        { role: "user", text: "seeded", images: [PIXEL], unanswered: true },
        { role: "assistant", text: "noted", images: [] },
      ])
      const beta = yield* say(source, "beta")
      yield* (yield* begin(source, "!hold")).streaming

      yield* say(yield* codex.open({ way: "fork", cursor: alpha.cursor }), "early")
      assert.deepStrictEqual(codex.received().history.prompts, ["alpha", "early"])
      yield* say(yield* codex.open({ way: "fork", cursor: beta.cursor }), "late")
      assert.deepStrictEqual(codex.received().history.prompts, ["alpha", "seeded", "beta", "late"])
      assert.strictEqual(codex.received().imageCount, 1)
    }),
  )

  it.scoped("counts only its own request when it compacts a fork, and forks at the compaction", () =>
    Effect.gen(function* () {
      const codex = yield* setUp()
      const { cursor } = yield* say(yield* codex.open(), "!tokens 5000")
      const fork = yield* codex.open({ way: "fork", cursor })
      const { channel, seen } = yield* fakeRun()
      const compacted = cursorOf(fork, yield* fork.compact(null, channel))

      const usage = { input: 110, output: 5, reasoning: 0, cacheRead: 20, cacheWrite: 0, total: 135 }
      assert.lengthOf(seen.usage, 1)
      assert.deepInclude(seen.usage[0], { model: "gpt-5.5", usage })
      assert.deepInclude(seen.items[0], { type: "compaction", trigger: "manual", tokensBefore: 130 })
      assert.notProperty(seen.items[0], "tokensAfter")
      yield* say(yield* codex.open({ way: "fork", cursor: compacted }), "beta")
      assert.deepInclude(codex.received().history, { prompts: ["!tokens 5000", "beta"], summarised: 1 })
    }),
  )

  it.scoped("says that history is unavailable when the thread has moved on or is lost", () =>
    Effect.gen(function* () {
      const codex = yield* setUp()
      const session = yield* codex.open()
      const alpha = yield* say(session, "alpha")
      const { cursor } = yield* say(session, "beta")
      yield* session.close
      const failure = (origin: SessionOrigin) => Effect.map(Effect.flip(codex.open(origin)), ({ _tag }) => _tag)

      assert.strictEqual(yield* failure({ way: "resume", cursor: alpha.cursor }), "HistoryUnavailable")
      yield* codex.forgetSessions
      assert.strictEqual(yield* failure({ way: "resume", cursor }), "HistoryUnavailable")
      assert.strictEqual(yield* failure({ way: "fork", cursor }), "HistoryUnavailable")
    }),
  )
})

describe("stopping", () => {
  it.scoped("keeps the prompt of a turn interrupted at once, and says that a cut-off reply is dropped", () =>
    Effect.gen(function* () {
      const codex = yield* setUp()
      const session = yield* codex.open()
      const cut = yield* begin(session, "!hold first")
      yield* cut.streaming
      yield* cut.interrupt
      yield* cut.ended
      assert.deepInclude(cut.seen.items[0], { type: "assistant_message", status: "interrupted" })
      assert.deepInclude(cut.seen.items[1], { type: "notice", code: "reply_cut_off" })

      const early = yield* fakeRun()
      yield* early.interrupt
      const result = yield* session.turn({ text: "!hold second", images: [] }, early.channel)
      assert.strictEqual(result.outcome, "interrupted")
      yield* say(yield* codex.open({ way: "fork", cursor: cursorOf(session, result) }), "third")
      assert.deepStrictEqual(
        codex.received().messages.map(({ text }) => text),
        ["!hold first", "!hold second", "third"],
      )
    }),
  )

  it.scoped("kills a running command on interrupt and on close, and spares other sessions", () =>
    Effect.gen(function* () {
      const codex = yield* setUp()
      const [session, bystander] = [yield* codex.open(), yield* codex.open()]
      const first = yield* codex.beginCommand(session)
      yield* first.interrupt
      assert.strictEqual((yield* first.ended).outcome, "interrupted")
      assert.isFalse(isRunning(first.pid))
      assert.lengthOf(first.seen.items, 1)
      assert.deepInclude(first.seen.items[0], { name: "shell", status: "interrupted" })

      const second = yield* codex.beginCommand(session)
      yield* session.close
      assert.isFalse(isRunning(second.pid))
      assert.strictEqual((yield* say(bystander, "alpha")).result.outcome, "completed")
    }),
  )

  it.scoped("closes a session whose turn has only just been requested, and keeps the process", () =>
    Effect.gen(function* () {
      const codex = yield* setUp()
      const [session, bystander] = [yield* codex.open(), yield* codex.open()]
      const requested = yield* codex.watchFor("turn/start")
      yield* begin(session, "!hold")
      yield* requested
      yield* session.close
      assert.strictEqual((yield* say(bystander, "alpha")).result.outcome, "completed")
    }),
  )

  it.scoped("leaves no settings behind from a resume that was given up", () =>
    Effect.gen(function* () {
      const codex = yield* setUp()
      const session = yield* codex.open()
      const { cursor } = yield* say(session, "alpha")
      yield* session.close
      yield* Effect.raceFirst(yield* codex.watchFor("thread/resume"), codex.open({ way: "resume", cursor }))

      // As the engine does, since Codex may still be unloading the thread.
      const careful = { runtimeMode: "approval-required" } as const
      const reopened = yield* Effect.catchTag(
        codex.open({ way: "resume", cursor }, careful),
        "HistoryUnavailable",
        () => codex.open({ way: "fork", cursor }, careful),
      )
      assert.lengthOf((yield* say(reopened, "!shell touch a.txt")).asks, 1)
    }),
  )

  it.scoped("gives no position for a compaction that was interrupted", () =>
    Effect.gen(function* () {
      const script: Script = (request) => ({ ...directedByPrompt(request), hold: request.kind === "compaction" })
      const session = yield* (yield* setUp({ script })).open()
      yield* say(session, "alpha")
      const { channel, interrupt } = yield* fakeRun()
      yield* interrupt
      assert.deepStrictEqual(yield* session.compact(null, channel), { outcome: "interrupted", position: null })
    }),
  )

  for (const others of [0, 1]) {
    it.scoped(`ends a session's work when Codex is frozen, with ${others} other sessions open`, () =>
      Effect.gen(function* () {
        const codex = yield* setUp()
        yield* Effect.replicateEffect(codex.open(), others)
        const session = yield* codex.open()
        const { pid } = yield* codex.beginCommand(session)
        codex.signal("SIGSTOP")
        yield* session.close
        assert.deepStrictEqual([pid, ...codex.pids()].filter(isRunning), [])
      }),
    )
  }

  it.scoped("fails the run when the process dies, and starts another that resumes", () =>
    Effect.gen(function* () {
      const codex = yield* setUp()
      const [idle, busy] = [yield* codex.open(), yield* codex.open()]
      const held = yield* begin(busy, "!hold")
      yield* held.streaming
      const { cursor } = yield* say(idle, "alpha")
      codex.signal("SIGKILL")

      assert.deepInclude(yield* Effect.flip(held.ended), { _tag: "ProviderExited" })
      assert.isFalse(yield* idle.alive)
      yield* say(yield* codex.open({ way: "resume", cursor }), "beta")
      assert.deepStrictEqual(codex.received().history.prompts, ["alpha", "beta"])
    }),
  )

  it.scoped("has ended even a detached command by the time it reports that the process died", () =>
    Effect.gen(function* () {
      const codex = yield* setUp()
      const session = yield* codex.open()
      const detach = `const child = child_process.spawn("sleep", ["1000"], { detached: true, stdio: "ignore" })`
      yield* say(session, `!shell node -e '${detach}; child.unref(); fs.writeFileSync("pid", String(child.pid))'`)
      const pid = Number(readFileSync(join(codex.cwd, "pid"), "utf8"))
      const held = yield* begin(session, "!hold")
      yield* held.streaming
      assert.isTrue(isRunning(pid))

      codex.signal("SIGKILL")
      yield* Effect.flip(held.ended)
      assert.isFalse(isRunning(pid))
    }),
  )

  it.scoped("ends the process a little after its last session", () =>
    Effect.gen(function* () {
      const codex = yield* setUp()
      yield* (yield* codex.open()).close
      yield* TestClock.adjust("1 minute")
      yield* codex.open()
      assert.deepStrictEqual(codex.pids().map(isRunning), [false, true])
    }),
  )
})

describe("failures", () => {
  it.scoped("names each refusal, keeps its prompt, and compacts after an overflow", () =>
    Effect.gen(function* () {
      const codex = yield* setUp({ args: ["-c", "model_providers.scripted.stream_max_retries=1"] })
      const session = yield* codex.open()
      const prompts = ["unauthorized", "rate_limited", "server_error", "too_long"].map((kind) => `!refuse ${kind}`)
      const runs = yield* Effect.forEach(prompts, (prompt) => say(session, prompt))
      assert.deepStrictEqual(
        runs.map(({ result }) => result.outcome === "failed" && result.error._tag),
        ["ProviderNotLoggedIn", "ProviderRateLimited", "ProviderFailed", "ContextWindowExceeded"],
      )
      assert.deepInclude(runs[2]?.activity[0], { status: "retrying", attempt: 1 })

      yield* session.close
      const { items } = yield* say(yield* codex.open({ way: "resume", cursor: runs[3]?.cursor ?? assert.fail() }), "ok")
      assert.deepInclude(items[0], { type: "compaction", trigger: "auto" })
      assert.deepInclude(codex.received().history, { prompts: [...prompts, "ok"], summarised: 4 })
    }),
  )

  it.scoped("finds the version, the models and a missing login without calling a model", () =>
    Effect.gen(function* () {
      const codex = yield* setUp({ args: ["-c", "model_providers.scripted.requires_openai_auth=true"] })
      const status = yield* codex.provider.probe
      assert.deepInclude(status, { available: false, remedy: "Run `codex login`." })
      assert.match(status.version ?? "", /^\d+\.\d+\.\d+$/)
      assert.include(
        status.models.map(({ id }) => id),
        "gpt-5.5",
      )
      assert.strictEqual((yield* Effect.flip(codex.open()))._tag, "ProviderNotLoggedIn")
      assert.isEmpty(codex.model.requests)
    }),
  )

  it.scoped("tells a missing program from one that exits", () =>
    Effect.gen(function* () {
      const missing = yield* Effect.flip(codexTransport({ command: "/no/such/codex", env: {} }).connect)
      assert.strictEqual(missing._tag, "ProviderNotInstalled")

      const codex = yield* setUp({ args: ["--no-such-flag"] })
      const exited = yield* Effect.flip(codex.open())
      assert.strictEqual(exited._tag, "ProviderExited")
      assert.include(exited.message, "--no-such-flag")
    }),
  )
})
