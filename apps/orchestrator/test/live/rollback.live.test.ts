import { appendFileSync, existsSync, readdirSync, readFileSync } from "node:fs"
import { join } from "node:path"
import { assertSameView, claudeAgent, codexAgent, opencodeAgent, type Script } from "@heddle/testkit"
import * as Effect from "effect/Effect"
import { describe, expect, it, vi } from "vitest"
import { writeFiles } from "../../../../packages/core/test/engine/folder.ts"
import { filesIn, numbered, shellIn } from "../../../../packages/core/test/rollback/project.ts"
import { codexCommand } from "../../../../packages/testkit/src/agents/codex.ts"
import { trustCodexHooks } from "../../../../packages/testkit/src/agents/codexHooks.ts"
import { WAIT_MS } from "../../../../test/patience.ts"
import { scratchFolder } from "../cli/binary.ts"
import { builtIn, type Served, serveAgent } from "./server.ts"

const original = { ".gitignore": "data/\n", "data/a.csv": "rows\n", code: numbered(), notes: "mine\n" }

const start = async (agent: Served, runtimeMode: "full-access" | "approval-required", script?: Script) => {
  const folder = scratchFolder()
  writeFiles(folder, original)
  const sh = (script: string) => shellIn(folder, script)
  sh(
    "git init -q -b main; git config user.name Test; git config user.email test@example.invalid; git add -A; git commit -qm start",
  )
  const server = await serveAgent(agent, script)
  const modelSelection = {
    instanceId: agent.instanceId,
    ...(agent.name === agent.dialect.transport && { model: "claude-sonnet-5-5" }),
  }
  await server.dispatch({ type: "thread.create", threadId: "t", modelSelection, worktreePath: folder, runtimeMode })
  const post = (text: string) => server.dispatch({ type: "message.dispatch", threadId: "t", text })
  const until = <A>(condition: () => A) => vi.waitUntil(condition, { timeout: WAIT_MS })
  return { ...server, folder, sh, post, until, files: () => filesIn(folder), cli: server.heddle.ok }
}

describe.each([codexAgent, claudeAgent, opencodeAgent, builtIn("direct")])("$name", (agent) => {
  it("a rollback keeps what a person wrote during an approval, while the model thought, and after a kill", async () => {
    const { post, until, call, dispatch, settled, model, restart, sh, cli, files } = await start(
      agent,
      "approval-required",
    )
    await post("!shell sed -i 1s/.*/agent/ code && echo agent > made")
    const request = await until(async () => (await call("requests.list", { threadId: "t" })).requests[0])
    sh("sed -i 100s/.*/waiting/ code")
    await dispatch({ type: "request.respond", threadId: "t", requestId: request.id, decision: "accept" })
    expect((await settled("t")).checkpoints.at(-1)?.files.map(({ path }) => path)).toEqual(["code", "made"])

    await post("!hold one")
    await Effect.runPromise(model.held)
    sh("echo thinking >> notes")
    await Effect.runPromise(model.release)
    await settled("t")
    await post("!hold two")
    await Effect.runPromise(model.held)
    await restart("SIGKILL", {}, () => sh("sed -i 50s/.*/down/ code"))
    await settled("t")

    expect(await cli("rollback", "t", "0")).not.toContain("Left alone")
    expect(files()).toEqual({ ...original, code: numbered({ 50: "down", 100: "waiting" }), notes: "mine\nthinking\n" })
  })

  it("a rollback names a commit to the user and the model, and refuses to drop a file that was moved in", async () => {
    const { send, model, sh, cli, heddle, files } = await start(agent, "full-access")
    await send("t", "!shell echo agent > notes && git commit -qam marmalade")
    expect(await cli("rollback", "t", "0")).toMatch(/Left alone:\n {2}commit {2}\w{7} marmalade\n.*--reset-git/)

    const { visibleTurnItems } = await send("t", "next")
    assertSameView(model.requests, visibleTurnItems)
    expect(model.requests.at(-1)?.history.prompts).toEqual([expect.stringMatching(/marmalade.*\n\nnext$/s)])
    expect(await cli("rollback", "t", "0", "--reset-git")).toContain("Moved HEAD from")
    expect(sh("git log --format=%s; git status --porcelain")).toBe("start")

    await send("t", "!shell mv data/a.csv .")
    expect((await heddle.run("rollback", "t", "0")).err).toContain("only copy")
    expect(await cli("rollback", "t", "0", "--preview")).toContain("--force-path a.csv")
    expect(files()["a.csv"]).toBe("rows\n")
  })
})

/** The built-in agent ends whatever a command leaves running. */
it.each([codexAgent, claudeAgent, opencodeAgent])(
  "$name: what a command left running writes is the run's",
  async (agent) => {
    const { send, post, until, settled, model, folder, cli, files } = await start(agent, "full-access")
    const outside = scratchFolder()
    const [pipe, done] = [join(outside, "pipe"), join(outside, "done")]
    shellIn(outside, "mkfifo pipe")
    await send(
      "t",
      `!shell setsid -f sh -c 'read go < ${pipe}; echo late > late; touch ${done}' > /dev/null 2>&1 < /dev/null`,
    )
    await post("!hold on")
    await Effect.runPromise(model.held)
    appendFileSync(pipe, "go\n")
    await until(() => existsSync(done))
    await Effect.runPromise(model.release)
    await settled("t")

    expect(existsSync(join(folder, "late"))).toBe(true)
    await cli("rollback", "t", "1")
    expect(files()).toEqual(original)
  },
)

it("Codex: a command that has yielded does not make a person's edit the run's", async () => {
  const script: Script = ({ history }) =>
    history.messages.some(({ role }) => role === "tool")
      ? { blocks: [{ type: "text", text: "serving" }], hold: true }
      : { blocks: [{ type: "shell", command: "echo agent > made; sleep 600" }] }
  const { post, until, heddle, settled, model, sh, cli, files } = await start(codexAgent, "full-access", script)
  await post("serve")
  await Effect.runPromise(model.held)
  // A change that comes before the snapshot which follows the call is in dispute.
  const watches = join(heddle.data, "snapshots/runs")
  await until(() => readFileSync(join(watches, readdirSync(watches)[0]), "utf8").includes('"sample"'))
  sh("echo thinking >> notes")
  await Effect.runPromise(model.release)
  await settled("t")

  expect(await cli("rollback", "t", "0")).toMatch(/process +\w+ is still running/)
  expect(files()).toEqual({ ...original, notes: "mine\nthinking\n" })
})

it.each([codexAgent, claudeAgent, opencodeAgent, builtIn("direct")])(
  "$name: two commands that need approval are both the run's",
  async (agent) => {
    const script: Script = ({ history }) => ({
      blocks: history.messages.some(({ role }) => role === "tool")
        ? [{ type: "text", text: "done" }]
        : ["one", "two"].map((name) => ({ type: "shell", command: `echo agent > ${name}` })),
    })
    const { post, until, call, dispatch, settled, folder, sh, cli, files } = await start(
      agent,
      "approval-required",
      script,
    )
    await post("work")
    for (const count of [1, 2]) {
      const request = await until(async () => (await call("requests.list", { threadId: "t" })).requests[0])
      if (count === 1) sh("echo waiting >> notes")
      await dispatch({ type: "request.respond", threadId: "t", requestId: request.id, decision: "accept" })
      await until(() => ["one", "two"].filter((name) => existsSync(join(folder, name))).length === count)
    }
    await settled("t")

    await cli("rollback", "t", "0")
    expect(files()).toEqual({ ...original, notes: "mine\nwaiting\n" })
  },
)

it.each([codexAgent, claudeAgent])("$name: what the user's hooks write is the run's", async (agent) => {
  const { send, restart, heddle, folder, cli, files } = await start(agent, "full-access")
  const events = ["SessionStart", "UserPromptSubmit", "PostToolUse", "Stop"]
  // Each writes well away from its start and its end, so that no call's margin takes it in.
  const hook = (event: string) => [
    { hooks: [{ type: "command", command: `sleep 0.2; touch ${folder}/${event}; sleep 0.7` }] },
  ]
  const hooks = JSON.stringify({ hooks: Object.fromEntries(events.map((event) => [event, hook(event)])) })
  await restart("SIGTERM", agent === claudeAgent ? { settingSources: ["user"] } : {}, async () => {
    writeFiles(heddle.home, { ".claude/settings.json": hooks, ".codex/hooks.json": hooks })
    if (agent === codexAgent) await trustCodexHooks(codexCommand(), heddle.home, join(heddle.home, ".codex"))
  })

  const { checkpoints } = await send("t", "!shell echo agent > notes")
  expect(checkpoints.at(-1)?.files.map(({ path }) => path)).toEqual([...events, "notes"].sort())
  await cli("rollback", "t", "0")
  expect(files()).toEqual(original)
})
