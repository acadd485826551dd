import { once } from "node:events"
import {
  existsSync,
  mkdirSync,
  mkdtempSync,
  readdirSync,
  readFileSync,
  realpathSync,
  rmSync,
  writeFileSync,
} from "node:fs"
import { createServer, type Socket } from "node:net"
import { tmpdir } from "node:os"
import { join } from "node:path"
import { assert, describe, it } from "@effect/vitest"
import type {
  NativeCursor,
  Prompt,
  ProviderSession,
  RunChannel,
  RunResult,
  SessionOrigin,
  SessionSettings,
} from "@heddle/core"
import { type ClaudeTransportOptions, claudeTransport } from "@heddle/providers/claude"
import * as Effect from "effect/Effect"
import * as Fiber from "effect/Fiber"
import { type Behaviour, fakeRun } from "../../providers/test/claude/fakeRun.ts"
import { claudeAgent } from "../src/agents/claude.ts"
import { messagesDialect, withToolCall } from "../src/model/messages.ts"
import { directedByPrompt, type Script } from "../src/model/script.ts"
import { scriptedModel } from "../src/model/server.ts"

const PIXEL = {
  mimeType: "image/png",
  base64: "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8BQDwAEhQGAhKmMIQAAAABJRU5ErkJggg==",
}

const scratch = Effect.acquireRelease(
  Effect.sync(() => realpathSync(mkdtempSync(join(tmpdir(), "heddle-claude-")))),
  (path) => Effect.sync(() => rmSync(path, { recursive: true, force: true })),
)

const drive = (session: ProviderSession) => {
  const run = <E>(operation: (channel: RunChannel) => Effect.Effect<RunResult, E>, behaviour?: Behaviour) =>
    Effect.gen(function* () {
      const { channel, seen } = fakeRun(behaviour)
      const result = yield* operation(channel)
      const cursor: NativeCursor = { nativeId: session.nativeId, position: result.position ?? "none" }
      return { ...seen, outcome: result.outcome, error: "error" in result ? result.error : null, cursor }
    })
  return {
    ...session,
    say: (prompt: string | Prompt, behaviour?: Behaviour) =>
      run(
        (channel) => session.turn(typeof prompt === "string" ? { text: prompt, images: [] } : prompt, channel),
        behaviour,
      ),
    summarise: (instructions: string | null = null, behaviour?: Behaviour) =>
      run((channel) => session.compact(instructions, channel), behaviour),
  }
}

const setUp = (options: Partial<ClaudeTransportOptions> & { script?: Script; dialect?: typeof messagesDialect } = {}) =>
  Effect.gen(function* () {
    const [home, cwd] = yield* Effect.all([scratch, scratch])
    const model = yield* scriptedModel([options.dialect ?? messagesDialect], options.script)
    const { config, forgetSessions } = yield* claudeAgent.install({ home, modelUrl: model.url })
    const env = { PATH: process.env.PATH ?? "", ...config.env, ...options.env }
    const provider = yield* claudeAgent.provider(claudeTransport({ settingSources: [], ...options, env }))
    const defaults: SessionSettings = {
      cwd,
      model: null,
      effort: null,
      instructions: null,
      runtimeMode: "full-access",
      interactionMode: "default",
    }
    const open = (settings: Partial<SessionSettings> = {}, origin: SessionOrigin = { way: "new" }) =>
      Effect.map(provider.open(origin, { ...defaults, ...settings }), drive)
    const last = () => model.requests.at(-1) ?? assert.fail("The model was not called")
    /** One turn in a session of its own. */
    const visit = (origin: SessionOrigin, prompt: string, settings: Partial<SessionSettings> = {}) =>
      Effect.scoped(Effect.flatMap(open(settings, origin), (session) => session.say(prompt)))
    /** The earlier prompts that the model gets at a cursor, and how many of them by a summary. */
    const historyAt = (way: "resume" | "rewind" | "fork", cursor: NativeCursor) =>
      Effect.map(visit({ way, cursor }, "?"), () => [last().history.prompts.slice(0, -1), last().history.summarised])
    return { home, cwd, model, provider, forgetSessions, open, last, visit, historyAt }
  })

/** A command that tells when it has started, and by its connection's closing, when it has died. */
const lingeringCommand = Effect.gen(function* () {
  const server = yield* Effect.acquireRelease(
    Effect.sync(() => createServer().listen(0, "127.0.0.1")),
    (listening) => Effect.sync(() => listening.close()),
  )
  yield* Effect.promise(() => once(server, "listening"))
  const address = server.address()
  const port = typeof address === "object" ? address?.port : null
  const connected = new Promise<Socket>((resolve) => server.once("connection", resolve))
  const parent = connected.then((socket) => once(socket, "data")).then(([pid]) => Number(String(pid)))
  const closed = connected.then((socket) => once(socket, "close"))
  const program = `require("net").connect(${port}, "127.0.0.1").write(process.argv[1])`
  return {
    prompt: `!shell node -e '${program}' $PPID`,
    /** Gives the pid of Claude Code. */
    started: Effect.promise(() => parent),
    died: Effect.promise(() => closed),
  }
})

describe("history", () => {
  it.scoped("forks and rewinds at turns that were interrupted or failed", () =>
    Effect.gen(function* () {
      const claude = yield* setUp()
      const command = yield* lingeringCommand
      const runs = yield* Effect.scoped(
        Effect.gen(function* () {
          const session = yield* claude.open()
          const ended = [
            yield* session.say("!hold at once", { stopAfter: Effect.void }),
            yield* session.say("alpha"),
            yield* session.say("!hold", { stopAtText: "re: !hold" }),
            yield* session.say(command.prompt, { stopAfter: command.started }),
            yield* session.say("!refuse rate_limited"),
          ]
          yield* command.died
          return ended
        }),
      )
      const outcomes = runs.map(({ outcome }) => outcome)
      assert.deepStrictEqual(outcomes, ["interrupted", "completed", "interrupted", "interrupted", "failed"])
      assert.deepStrictEqual(runs[2]?.items, [{ type: "assistant_message", text: "re: !hold", status: "interrupted" }])
      assert.deepInclude(runs[3]?.items[0], { type: "tool_call", status: "interrupted" })

      const prompts = ["!hold at once", "alpha", "!hold", command.prompt, "!refuse rate_limited"]
      for (const [index, { cursor }] of [...runs.entries()].reverse()) {
        for (const way of ["rewind", "fork"] as const) {
          assert.deepStrictEqual(yield* claude.historyAt(way, cursor), [prompts.slice(0, index + 1), 0], way)
          const replies = claude.last().messages.map(({ text }) => text)
          assert.strictEqual(replies.includes("re: !hold"), index >= 2)
        }
      }
    }),
  )

  it.scoped("forks on either side of a compaction, and in a fork", () =>
    Effect.gen(function* () {
      const claude = yield* setUp()
      const { before, compaction, automatic } = yield* Effect.scoped(
        Effect.gen(function* () {
          const session = yield* claude.open()
          yield* session.say("alpha")
          const before = yield* session.say("beta")
          const compaction = yield* session.summarise("keep the names")
          assert.include(JSON.stringify(claude.last().body), "keep the names")
          yield* session.say("!tokens 990000")
          return { before, compaction, automatic: yield* session.say("gamma") }
        }),
      )
      assert.deepInclude(compaction.items[0], { trigger: "manual", summary: 'SUMMARY-OF ["alpha","beta"] END-SUMMARY' })
      assert.strictEqual(compaction.usage[0]?.usage.output, 5)
      assert.deepInclude(automatic.items[0], { type: "compaction", trigger: "auto" })
      assert.strictEqual(automatic.usage[0]?.usage.output, 10)

      const all = ["alpha", "beta", "!tokens 990000", "gamma"]
      assert.deepStrictEqual(yield* claude.historyAt("fork", before.cursor), [["alpha", "beta"], 0])
      assert.deepStrictEqual(yield* claude.historyAt("fork", compaction.cursor), [["alpha", "beta"], 2])
      assert.deepStrictEqual(yield* claude.historyAt("resume", automatic.cursor), [all, 3])
      assert.deepStrictEqual(yield* claude.historyAt("rewind", automatic.cursor), [all, 3])
      const inFork = yield* claude.visit({ way: "fork", cursor: automatic.cursor }, "delta")
      assert.deepStrictEqual(yield* claude.historyAt("fork", inFork.cursor), [[...all, "delta"], 3])
      assert.deepStrictEqual(yield* claude.historyAt("resume", inFork.cursor), [[...all, "delta"], 3])
    }),
  )

  it.scoped("rewinds to a compaction, but not to the reply that it kept", () =>
    Effect.gen(function* () {
      const claude = yield* setUp()
      const alpha = yield* claude.visit({ way: "new" }, "alpha")
      const compaction = yield* claude.open({}, { way: "resume", cursor: alpha.cursor }).pipe(
        Effect.flatMap((session) => Effect.tap(session.summarise(), session.say("beta"))),
        Effect.scoped,
      )
      assert.deepStrictEqual(yield* claude.historyAt("rewind", compaction.cursor), [["alpha"], 1])
      assert.strictEqual((yield* Effect.flip(claude.historyAt("rewind", alpha.cursor)))._tag, "HistoryUnavailable")
    }),
  )

  it.scoped("forks an abandoned branch of a session that is in mid-turn", () =>
    Effect.gen(function* () {
      const claude = yield* setUp()
      const alpha = yield* claude.visit({ way: "new" }, "alpha")
      const beta = yield* claude.visit({ way: "resume", cursor: alpha.cursor }, "beta")
      const gamma = yield* claude.visit({ way: "rewind", cursor: alpha.cursor }, "gamma")
      assert.strictEqual(gamma.cursor.nativeId, alpha.cursor.nativeId)

      const source = yield* claude.open({}, { way: "resume", cursor: gamma.cursor })
      const running = yield* Effect.fork(source.say("!hold"))
      yield* claude.model.held
      assert.deepStrictEqual(claude.last().history.prompts, ["alpha", "gamma", "!hold"])
      assert.deepStrictEqual(yield* claude.historyAt("fork", beta.cursor), [["alpha", "beta"], 0])
      assert.deepStrictEqual(yield* claude.historyAt("fork", gamma.cursor), [["alpha", "gamma"], 0])
      yield* claude.model.release
      assert.strictEqual((yield* Fiber.join(running)).outcome, "completed")
    }),
  )

  it.scoped("finds out at once that a history cannot be opened", () =>
    Effect.gen(function* () {
      const claude = yield* setUp()
      const { cursor } = yield* claude.visit({ way: "new" }, "alpha")
      const refusals = (at: NativeCursor) =>
        Effect.forEach(["resume", "fork"] as const, (way) => Effect.flip(claude.open({}, { way, cursor: at })))
      const unknown = yield* refusals({ ...cursor, position: cursor.nativeId })
      yield* claude.forgetSessions
      for (const error of [...unknown, ...(yield* refusals(cursor))])
        assert.strictEqual(error._tag, "HistoryUnavailable")
    }),
  )

  it.scoped.each(["new", "resume", "fork"] as const)(
    "leaves out history that a hook stops at, in a session by %s",
    (way) =>
      Effect.gen(function* () {
        const claude = yield* setUp({ settingSources: ["user"] })
        const hook = `if grep -q hunter2; then echo '{"continue":false,"stopReason":"No secrets."}'; fi`
        yield* Effect.promise(() => claudeAgent.addPromptHook(claude.home, hook))
        const { cursor } = yield* claude.visit({ way: "new" }, "alpha")
        const told = yield* Effect.gen(function* () {
          const session = yield* claude.open({}, way === "new" ? { way } : { way, cursor })
          yield* session.seed(["beta", "my hunter2"].map((text) => ({ role: "user", text, images: [] })))
          return yield* session.say("gamma")
        }).pipe(Effect.scoped)
        assert.strictEqual(told.outcome, "completed")
        assert.match(told.items.find(({ type }) => type === "handoff").text, /1 of the earlier .* No secrets/)

        // Whatever is left of the first attempt would be taken for a turn that was made outside Heddle.
        const projects = join(claude.home, ".claude", "projects")
        const file = join(projects, readdirSync(projects)[0], `${told.cursor.nativeId}.jsonl`)
        assert.notMatch(readFileSync(file, "utf8"), /"type":"user".*hunter2/)

        const [prompts] = yield* claude.historyAt("resume", told.cursor)
        const known = prompts.filter((prompt) => !prompt.includes("withheld"))
        assert.deepStrictEqual(known, [...(way === "new" ? [] : ["alpha"]), "beta", "gamma"])
        assert.notInclude(JSON.stringify(claude.model.requests.map(({ body }) => body)), "hunter2")
      }),
  )

  it.scoped("seeds before a turn and before a compaction", () =>
    Effect.gen(function* () {
      const claude = yield* setUp()
      const exchange = (text: string) =>
        [
          { role: "user", text, images: [PIXEL] },
          { role: "assistant", text: "ok", images: [] },
        ] as const
      const session = yield* claude.open()
      yield* session.seed(exchange("alpha"))
      const compaction = yield* session.summarise()
      assert.deepInclude(compaction.items[0], { summary: 'SUMMARY-OF ["alpha"] END-SUMMARY' })
      yield* session.seed(exchange("beta"))
      yield* session.say("gamma")
      assert.deepStrictEqual(claude.last().history.prompts, ["alpha", "beta", "gamma"])
      assert.strictEqual(claude.last().imageCount, 1)
      yield* session.seed(exchange("delta"))
      const second = yield* session.summarise()

      assert.deepStrictEqual(yield* claude.historyAt("fork", compaction.cursor), [["alpha"], 1])
      assert.deepStrictEqual((yield* claude.historyAt("fork", second.cursor))[0], ["alpha", "beta", "gamma", "delta"])
    }),
  )

  it.scoped("leaves the history as it was when a compaction does not happen", () =>
    Effect.gen(function* () {
      const script: Script = (request) => {
        if (request.kind === "turn") return directedByPrompt(request)
        const refused = JSON.stringify(request.body).includes("REFUSE")
        return refused ? { refusal: "rate_limited" } : { ...directedByPrompt(request), hold: true }
      }
      const claude = yield* setUp({ script })
      const session = yield* claude.open()
      assert.deepInclude((yield* session.summarise()).items[0], { code: "nothing_to_compact" })
      const { cursor } = yield* session.say("alpha")
      const stopped = yield* session.summarise(null, { stopAfter: claude.model.held })
      const refused = yield* session.summarise("REFUSE")
      assert.deepInclude(stopped, { outcome: "interrupted", cursor })
      assert.deepStrictEqual([refused.error?._tag, refused.cursor], ["ProviderRateLimited", cursor])
      yield* session.say("beta")
      assert.deepInclude(claude.last().history, { prompts: ["alpha", "beta"], summarised: 0 })
    }),
  )
})

describe("turns", () => {
  it.scoped("reports text, reasoning, commands, files and steps", () =>
    Effect.gen(function* () {
      const claude = yield* setUp()
      const session = yield* claude.open()
      const thought = yield* session.say({ text: "!think hm", images: [PIXEL] })
      assert.strictEqual(claude.last().imageCount, 1)
      assert.deepStrictEqual(claude.last().history.prompts, ["!think hm"])
      assert.deepStrictEqual(thought.deltas, ["h", "m", "re: !th", "ink hm"])
      assert.deepStrictEqual(thought.items, [
        { type: "reasoning", text: "hm", status: "completed" },
        { type: "assistant_message", text: "re: !think hm", status: "completed" },
      ])

      const command = yield* session.say("!shell node -e 'process.exit(3)'")
      assert.deepInclude(command.items[0], { name: "Bash", exitCode: 3, status: "failed" })
      assert.deepInclude((yield* session.say("!write a.txt one")).items[0], {
        changes: [{ path: "a.txt", kind: "added", diff: "@@ -0,0 +1,1 @@\n+one\n" }],
      })
      assert.deepInclude((yield* session.say("!write a.txt two")).items[0], {
        changes: [{ path: "a.txt", kind: "modified", diff: "@@ -1,1 +1,1 @@\n-one\n+two\n" }],
      })
      assert.deepInclude((yield* session.say("!steps x y")).items[0], { type: "plan", text: "- [ ] x\n- [ ] y" })
    }),
  )

  it.scoped("keeps slash commands and file mentions as words, and reads CLAUDE.md", () =>
    Effect.gen(function* () {
      const claude = yield* setUp({ settingSources: undefined })
      writeFileSync(join(claude.cwd, "CLAUDE.md"), "HOUSE-RULE")
      writeFileSync(join(claude.home, "private.txt"), "PRIVATE-TEXT")
      const prompts = ["/compact", "/clear", ` see @${claude.home}/private.txt`, "last"]
      const session = yield* claude.open()
      for (const prompt of prompts) yield* session.say(prompt)
      assert.deepStrictEqual(claude.last().history.prompts, prompts)
      assert.include(claude.last().system, "HOUSE-RULE")
      assert.notInclude(JSON.stringify(claude.last().body), "PRIVATE-TEXT")
    }),
  )

  it.scoped("replaces half a surrogate pair, which the API would refuse", () =>
    Effect.gen(function* () {
      const claude = yield* setUp()
      const session = yield* claude.open({ instructions: "rule \ud83d" })
      yield* session.say("hi \ud83d")
      assert.include(claude.last().system, "rule \ufffd")
      assert.deepStrictEqual(claude.last().history.prompts, ["hi \ufffd"])
    }),
  )

  it.scoped("nests a sub-agent under its tool call, and counts what it spent", () =>
    Effect.gen(function* () {
      const dialect = withToolCall("delegate", "Agent", { description: "Look", prompt: "inner" })
      const session = yield* (yield* setUp({ dialect })).open()
      const {
        items: [nested, ...items],
        usage,
      } = yield* session.say("!shell delegate")
      assert.deepInclude(nested, { type: "assistant_message", text: "re: inner" })
      assert.isString(nested?.parentKey)
      assert.deepInclude(items[0], { type: "tool_call", name: "Agent", status: "completed" })
      assert.include(JSON.stringify(items[0]), "re: inner")
      assert.deepStrictEqual(items.slice(1), [{ type: "assistant_message", text: "done", status: "completed" }])
      assert.strictEqual(usage[0]?.usage.output, 15)
    }),
  )

  for (const way of ["resume", "fork"] as const) {
    it.scoped(`takes changed settings on a ${way}, and counts only the new turn`, () =>
      Effect.gen(function* () {
        const claude = yield* setUp()
        const cwd = yield* scratch
        const first = { model: "sonnet", effort: "low", instructions: "FIRST-RULE" }
        const alpha = yield* claude.visit({ way: "new" }, "alpha", first)
        assert.match(claude.last().model, /sonnet/)
        assert.include(claude.last().system, "FIRST-RULE")

        const second = { cwd, effort: "high", instructions: "SECOND-RULE" }
        const beta = yield* claude.visit({ way, cursor: alpha.cursor }, "!shell touch here", second)
        const { model, system, body } = claude.last()
        assert.notMatch(model, /sonnet/)
        assert.nestedPropertyVal(body, "output_config.effort", "high")
        assert.deepStrictEqual([system.includes("FIRST-RULE"), system.includes("SECOND-RULE")], [false, true])
        assert.deepStrictEqual(readdirSync(cwd), ["here"])
        const usage = { input: 240, output: 10, reasoning: 0, cacheRead: 40, cacheWrite: 0, total: 290 }
        assert.deepInclude(beta.usage[0], { model, usage })
        assert.isTrue(beta.usage[0]?.cost?.estimated)
        assert.deepStrictEqual(yield* claude.historyAt("resume", beta.cursor), [["alpha", "!shell touch here"], 0])
      }),
    )
  }
})

describe("permissions", () => {
  it.scoped("follows each decision, and saves none to a settings file", () =>
    Effect.gen(function* () {
      const claude = yield* setUp({ settingSources: undefined })
      const session = yield* claude.open({ runtimeMode: "approval-required" })
      const declined = yield* session.say("!write no.txt x", { reply: { decision: "decline" } })
      const changes = [{ path: "no.txt", kind: "added", diff: "@@ -0,0 +1,1 @@\n+x\n" }]
      assert.deepInclude(declined.asks[0], { kind: "file_change", changes })
      assert.deepInclude(declined.items[0], { type: "file_change", status: "declined" })
      assert.strictEqual(
        (yield* session.say("!shell touch no", { reply: { decision: "cancel" } })).outcome,
        "interrupted",
      )

      const timesAsked = (prompt: string, decision: "accept" | "acceptForSession") =>
        Effect.map(session.say(prompt, { reply: { decision } }), ({ asks }) => asks.length)
      assert.strictEqual(yield* timesAsked("!shell touch yes", "accept"), 1)
      assert.strictEqual(yield* timesAsked("!shell touch yes", "acceptForSession"), 1)
      assert.strictEqual(yield* timesAsked("!shell touch yes", "accept"), 0)
      assert.strictEqual(yield* timesAsked("!write one x", "acceptForSession"), 1)
      assert.strictEqual(yield* timesAsked("!write two x", "accept"), 0)
      assert.deepStrictEqual(readdirSync(claude.cwd).sort(), ["one", "two", "yes"])
      assert.isFalse(existsSync(join(claude.home, ".claude", "settings.json")))
    }),
  )

  it.scoped("says why an edit is not for auto-accept-edits to let through, and asks about commands and questions", () =>
    Effect.gen(function* () {
      const claude = yield* setUp({ settingSources: ["user"] })
      mkdirSync(join(claude.home, ".claude"))
      writeFileSync(join(claude.home, ".claude", "settings.json"), '{"permissions":{"ask":["Edit(./ruled.txt)"]}}')
      const session = yield* claude.open({ runtimeMode: "auto-accept-edits" })
      const reasonFor = (path: string) => Effect.map(session.say(`!write ${path} x`), ({ asks }) => asks[0]?.reason)
      assert.isUndefined(yield* reasonFor("a.txt"))
      assert.include(yield* reasonFor("ruled.txt"), "settings ask")
      assert.isDefined(yield* reasonFor(".claude/settings.local.json"))
      assert.deepInclude((yield* session.say("!shell node -e 1")).asks[0], { kind: "command", command: "node -e 1" })
      const { asks } = yield* session.say("!ask red blue", { reply: { answers: { q1: ["blue"] } } })
      assert.deepInclude(asks[0]?.questions?.[0], { id: "q1", question: "Which one?" })
      assert.include(claude.last().messages.at(-1)?.text, '"Which one?"="blue"')
    }),
  )

  it.scoped("changes no file in plan mode, whatever else allows it, until the mode is left", () =>
    Effect.gen(function* () {
      const claude = yield* setUp({ settingSources: ["user"] })
      const settings = { plansDirectory: "plans", permissions: { allow: ["Bash", "Write", "Edit"] } }
      mkdirSync(join(claude.home, ".claude"))
      writeFileSync(join(claude.home, ".claude", "settings.json"), JSON.stringify(settings))
      const planned = yield* Effect.scoped(
        Effect.gen(function* () {
          const session = yield* claude.open({ interactionMode: "plan" })
          assert.deepInclude((yield* session.say("!shell ls")).items[0], { status: "completed" })
          assert.deepInclude((yield* session.say("!shell touch a")).items[0], { status: "declined" })
          assert.deepInclude((yield* session.say("!write b x")).items[0], { status: "declined" })
          return yield* session.say("!plan Do it")
        }),
      )
      assert.deepInclude(planned.items, { type: "plan", text: "Do it", status: "completed" })
      assert.isEmpty(readdirSync(claude.cwd))

      yield* claude.visit({ way: "resume", cursor: planned.cursor }, "!write b x")
      assert.include(claude.last().system, "Exited Plan Mode")
      assert.strictEqual(readFileSync(join(claude.cwd, "b"), "utf8"), "x\n")
    }),
  )
})

describe("failures", () => {
  it.scoped("names each refusal of the model, and goes on afterwards", () =>
    Effect.gen(function* () {
      const script: Script = (request) => {
        const refuses = request.history.prompts.at(-1) === "!refuse too_long"
        return refuses ? { refusal: "too_long" } : directedByPrompt(request)
      }
      const claude = yield* setUp({ script })
      const session = yield* claude.open()
      const prompts = ["too_long", "unauthorized", "rate_limited", "server_error"].map((kind) => `!refuse ${kind}`)
      const runs = yield* Effect.forEach(prompts, (prompt) => session.say(prompt))
      assert.deepStrictEqual(
        runs.map(({ error }) => error?._tag),
        ["ContextWindowExceeded", "ProviderNotLoggedIn", "ProviderRateLimited", "ProviderFailed"],
      )
      assert.isEmpty(runs.flatMap(({ items }) => items))
      for (const [index, { cursor }] of runs.entries()) {
        assert.deepStrictEqual(yield* claude.historyAt("fork", cursor), [prompts.slice(0, index + 1), 0])
      }
    }),
  )

  it.scoped("reports a retry", () =>
    Effect.gen(function* () {
      const session = yield* (yield* setUp({ env: { CLAUDE_CODE_MAX_RETRIES: "1" } })).open()
      assert.deepInclude((yield* session.say("!refuse server_error")).activity[0], { status: "retrying", attempt: 1 })
    }),
  )

  it.scoped("ends a running command when the session closes", () =>
    Effect.gen(function* () {
      const claude = yield* setUp()
      const command = yield* lingeringCommand
      yield* Effect.scoped(
        Effect.gen(function* () {
          yield* Effect.forkScoped((yield* claude.open()).say(command.prompt))
          // A stopped process stands for one that no longer answers.
          process.kill(yield* command.started, "SIGSTOP")
        }),
      )
      yield* command.died
    }),
  )

  it.scoped("ends a command that had only just started when the process died", () =>
    Effect.gen(function* () {
      const claude = yield* setUp()
      const command = yield* lingeringCommand
      const running = yield* Effect.fork((yield* claude.open()).say(command.prompt))
      process.kill(yield* command.started, "SIGKILL")
      assert.strictEqual((yield* Effect.flip(Fiber.join(running)))._tag, "ProviderExited")
      yield* command.died
    }),
  )

  it.scoped("fails the run when the process dies, and resumes at the turn before", () =>
    Effect.gen(function* () {
      const claude = yield* setUp()
      const session = yield* claude.open()
      const { cursor } = yield* session.say("alpha")
      const error = yield* Effect.flip(session.say("!shell kill -KILL $PPID"))
      assert.strictEqual(error._tag, "ProviderExited")
      assert.isFalse(yield* session.alive)
      assert.deepStrictEqual(yield* claude.historyAt("rewind", cursor), [["alpha"], 0])
    }),
  )

  it.scoped("probes without calling the model", () =>
    Effect.gen(function* () {
      const claude = yield* setUp()
      const status = yield* claude.provider.probe
      assert.isTrue(status.available)
      assert.match(status.version ?? "", /^\d+\.\d+\.\d+/)
      assert.deepInclude(status.models, { id: "sonnet", name: "Sonnet" })
      assert.isEmpty(claude.model.requests)

      const keyless = yield* setUp({ env: { ANTHROPIC_API_KEY: "" } })
      assert.deepInclude(yield* keyless.provider.probe, { available: false, reason: "Claude Code is not logged in." })
      assert.strictEqual((yield* keyless.visit({ way: "new" }, "alpha")).error?._tag, "ProviderNotLoggedIn")

      const missing = yield* setUp({ command: join(claude.home, "no-such-program") })
      assert.match((yield* missing.provider.probe).remedy ?? "", /^Correct this provider's "command"/)
      assert.strictEqual((yield* Effect.flip(missing.open()))._tag, "ProviderNotInstalled")
    }),
  )
})
