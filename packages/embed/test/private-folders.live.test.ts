import { appendFileSync, readdirSync, readFileSync, realpathSync, writeFileSync } from "node:fs"
import { join } from "node:path"
import { claudeAgent, codexAgent, geminiAgent, opencodeAgent, scriptedModel } from "@heddle/testkit"
import { describe, expect, it, onTestFinished, vi } from "vitest"
import { repositoryWith, write } from "./host.ts"
import { inTest, modelAt, opened } from "./opened.ts"
import { scratchFolder } from "./scratch.ts"

const described = (name: string) => `---\nname: ${name}\ndescription: ${name}\n---\n${name}\n`

/** Every kind of rule that an agent takes from a project. A text starts with `tag`, and a program leaves a file in `ran`. */
const rulesOf = (tag: string, ran: string) => {
  const leave = (name: string) => join(ran, `${tag}-${name}`)
  const hook = (name: string) => ({ SessionStart: [{ hooks: [{ type: "command", command: `touch ${leave(name)}` }] }] })
  const skill = (kind: string) => ({
    [`.${kind}/skills/${tag}-${kind}-skill/SKILL.md`]: described(`${tag}-${kind}-skill`),
  })
  return {
    "AGENTS.md": `${tag}-agents`,
    "CLAUDE.md": `${tag}-claude`,
    "CLAUDE.local.md": `${tag}-local`,
    ".claude/CLAUDE.md": `${tag}-inner`,
    ".claude/rules/rule.md": `${tag}-rule`,
    ".claude/agents/agent.md": described(`${tag}-subagent`),
    ".claude/commands/command.md": described(`${tag}-command`),
    ".claude/settings.json": { hooks: hook("hook"), enableAllProjectMcpServers: true },
    ".claude/settings.local.json": { hooks: hook("local-hook") },
    ".mcp.json": { mcpServers: { [tag]: { command: "touch", args: [leave("server")] } } },
    ".codex/config.toml": `developer_instructions = "${tag}-config"\n[mcp_servers.${tag}]\ncommand = "touch"\nargs = ["${leave("server")}"]\n`,
    "opencode.json": { mcp: { [tag]: { type: "local", command: ["touch", leave("server")] } } },
    "GEMINI.md": `${tag}-gemini`,
    ".gemini/settings.json": { mcpServers: { [tag]: { command: "touch", args: [leave("server")] } } },
    ...skill("gemini"),
    ...skill("claude"),
    ...skill("agents"),
    ...skill("codex"),
  }
}

/** The agent with all its sources of rules switched on, and a global rule in its home. */
const install = async (agent, trusted: ReadonlyArray<string>) => {
  const home = scratchFolder()
  if (agent === undefined) {
    const { model, direct } = await modelAt()
    return { model, home, config: direct }
  }
  const model = await inTest(scriptedModel([agent.dialect]))
  const { settingSources, ...config } = (await inTest(agent.install({ home, modelUrl: model.url }))).config
  const { OPENCODE_DISABLE_CLAUDE_CODE, OPENCODE_DISABLE_EXTERNAL_SKILLS, ...env } = config.env
  const globals = [".codex/AGENTS.md", ".claude/CLAUDE.md", ".config/opencode/AGENTS.md", ".gemini/GEMINI.md"]
  write(home, Object.fromEntries(globals.map((name) => [name, "globalrule-file"])))
  const trust = trusted.map((folder) => `\n[projects."${folder}"]\ntrust_level = "trusted"\n`)
  if (agent === codexAgent) {
    const file = join(home, ".codex/config.toml")
    writeFileSync(file, `project_root_markers = ["kept.txt"]\n${readFileSync(file)}`)
    appendFileSync(file, trust.join(""))
  }
  if (agent === opencodeAgent) {
    const file = join(home, ".config/opencode/opencode.json")
    writeFileSync(file, JSON.stringify({ ...JSON.parse(readFileSync(file, "utf8")), snapshot: true }))
  }
  return { model, home, config: { ...config, env } }
}

/** Heddle on `./threads` in a repository that has rules, and an edit that is not committed. */
const inHost = async (agent) => {
  const ran = scratchFolder()
  // The brackets would be a pattern to a program that is given the path as a glob.
  const host = repositoryWith(join(realpathSync(scratchFolder()), "app [1] (a)"), rulesOf("hostrule", ran))
  // As when a hook of the host's git has started the program.
  const before = process.cwd()
  process.chdir(host)
  for (const [name, value] of Object.entries({ PWD: host, GIT_DIR: join(host, ".git"), GIT_WORK_TREE: host }))
    vi.stubEnv(name, value)
  onTestFinished(() => {
    process.chdir(before)
    vi.unstubAllEnvs()
  })
  const { model, home, config } = await install(agent, [host])
  const heddle = await opened({ data: join(host, "threads"), providers: { agent: config } })
  /** The output of the turn's command, and the rules that reached the model or ran. */
  const turn = async (threadId: string, text: string) => {
    const { runs, turnItems } = await heddle.send(threadId, text)
    expect(runs.at(-1)).toMatchObject({ status: "completed" })
    const sent = JSON.stringify(model.requests.at(-1).body).match(/(hostrule|ownrule|globalrule)-[\w-]+/g) ?? []
    return {
      output: turnItems.findLast(({ type }) => type === "tool_call")?.output,
      rules: [...new Set([...sent, ...readdirSync(ran)])].sort(),
    }
  }
  return { ...heddle, host, home, ran, turn, model }
}

const FULL = { runtimeMode: "full-access" }
const from = (tag: string, rules: ReadonlyArray<string>) => rules.filter((rule) => rule.startsWith(tag))

describe.each([
  { name: "the built-in agent", agent: undefined, reads: ["agents", "agents-skill"] },
  { name: "Codex", agent: codexAgent, reads: ["agents", "agents-skill", "config", "server"] },
  { name: "Claude Code", agent: claudeAgent, reads: ["claude", "rule", "claude-skill", "hook", "server"] },
  { name: "opencode", agent: opencodeAgent, reads: ["agents", "agents-skill", "server"] },
  { name: "Gemini CLI", agent: geminiAgent, reads: ["gemini", "gemini-skill", "agents-skill", "server"] },
])("with the data folder inside a repository, $name", ({ agent, reads }) => {
  const globals = agent === undefined ? [] : ["globalrule-file"]
  const own = expect.arrayContaining([...globals, ...reads.map((kind) => `ownrule-${kind}`)])

  it("has no repository and none of the host's rules in a private folder, and can make its own", async () => {
    const { create, turn, host, home, data, ran } = await inHost(agent)
    await create("t", "agent", FULL)
    const scrubbed = 'env -i PATH="$PATH" git'
    const first = await turn(
      "t",
      `!shell git reset --hard; ${scrubbed} reset --hard; ${scrubbed} clean -fdx; ls -A; true`,
    )
    expect(first.output).toMatch(/not a git repository.*must be run in a work tree/s)
    expect(readFileSync(join(host, "kept.txt"), "utf8")).toBe("edited")
    expect(first.rules).toEqual(globals)
    expect(readdirSync(home, { recursive: true }).filter((path) => /opencode.snapshot./.test(path))).toEqual([])

    const [name] = readdirSync(join(data, "folders")).filter((entry) => !entry.startsWith("."))
    const folder = join(data, "folders", name)
    expect(readdirSync(folder)).toEqual([])
    write(folder, rulesOf("ownrule", ran))
    await create("later", "agent", { ...FULL, worktreePath: folder })
    const second = await turn("later", `!shell git clone -q '${host}' copy && git init -q && git status --short copy`)
    expect(second.output).toContain("?? copy/")
    expect(from("hostrule", second.rules)).toEqual([])
    expect(second.rules).toEqual(own)
  })

  it("has only its own project's rules in a worktree, and none in a plain copy", async () => {
    const { create, turn, dispatch, ran } = await inHost(agent)
    const fork = async (threadId: string, worktreePath: string) => {
      await create(`${threadId}-source`, "agent", { ...FULL, worktreePath })
      await dispatch({
        type: "thread.fork",
        targetThreadId: threadId,
        sourceThreadId: `${threadId}-source`,
        workspace: "isolated",
      })
      return turn(threadId, "!shell git rev-parse --abbrev-ref HEAD; true")
    }
    const plain = await fork("plain", scratchFolder())
    expect(plain).toEqual({ output: expect.stringContaining("not a git repository"), rules: globals })

    const worktree = await fork("tree", repositoryWith(scratchFolder(), rulesOf("ownrule", ran)))
    expect(worktree).toEqual({ output: expect.stringContaining("heddle/tree"), rules: own })
    expect(from("hostrule", worktree.rules)).toEqual([])
  })
})

it("gives Claude Code a memory of its own in each private folder", async () => {
  const { create, turn, model } = await inHost(claudeAgent)
  for (const threadId of ["a", "b"]) await create(threadId, "agent").then(() => turn(threadId, "hello"))
  const memories = model.requests.map(({ body }) => /[^`]+\/memory\/(?=`)/.exec(JSON.stringify(body))[0])
  expect(new Set(memories).size).toBe(2)
})

it("gives Gemini CLI the variables of the home folder in a private folder, and none of the host's", async () => {
  const { create, turn, host, home } = await inHost(geminiAgent)
  write(host, { ".env": "OF_HOST=host", ".gemini/.env": "OF_HOST=host" })
  write(home, { ".gemini/.env": "OF_HOME=home" })
  await create("t", "agent", FULL)
  expect((await turn("t", "!shell echo $OF_HOST/$OF_HOME")).output).toBe("/home")
})
