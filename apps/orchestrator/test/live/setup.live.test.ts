import { execFileSync } from "node:child_process"
import { readdirSync, readFileSync } from "node:fs"
import { join } from "node:path"
import { assertSameView, claudeAgent, codexAgent, opencodeAgent } from "@heddle/testkit"
import { expect, it } from "vitest"
import { writeFiles } from "../../../../packages/core/test/engine/folder.ts"
import { scratchFolder } from "../cli/binary.ts"
import { builtIn, serveAgent, serveAgents } from "./server.ts"

/** A repository whose test needs a dependency and a `.env`, of which git has neither. */
const makeProject = (): string => {
  const folder = scratchFolder()
  const test = `node -e "require('greeter'); require('fs').readFileSync('.env')"`
  writeFiles(folder, {
    "package.json": JSON.stringify({ name: "app", scripts: { test }, dependencies: { greeter: "file:greeter" } }),
    "greeter/package.json": JSON.stringify({ name: "greeter", version: "1.0.0" }),
    "greeter/index.js": "",
    ".npmrc": "offline=true\naudit=false\nfund=false\nupdate-notifier=false\n",
    ".gitignore": "node_modules/\n.env\n",
    ".worktreeinclude": ".env\n",
    ".env": "PORT=1\n",
  })
  const commit = "git -c user.name=Test -c user.email=test@example.invalid commit -m start"
  const env = { PATH: process.env.PATH, HOME: scratchFolder() }
  execFileSync("sh", ["-c", `npm install && git init && git add -A && ${commit}`], { cwd: folder, env, stdio: "pipe" })
  return folder
}

it("passes the check of the README's fan, as written, in a project with dependencies", async () => {
  const readme = readFileSync(new URL("../../../../README.md", import.meta.url), "utf8")
  const line = /`heddle (fan [^`]+)`/.exec(readme)?.[1] ?? ""
  const words = Array.from(line.matchAll(/"([^"]*)"|\S+/g), ([word, quoted]) => quoted ?? word)
  const { heddle } = await serveAgents([codexAgent, claudeAgent])
  await heddle.ok("new", "--id", "main", "--provider", "codex", "--folder", makeProject())

  const out = await heddle.ok(...words)
  expect(out).toMatch(/^main-1 +codex +completed +passed +none/m)
  expect(out).toMatch(/^main-2 +claudeAgent +completed +passed +none/m)

  for (const fork of ["main-1", "main-2"]) await heddle.ok("delete", fork, "--yes")
  expect(readdirSync(join(heddle.data, "worktrees"))).toEqual([])
})

it.each([codexAgent, claudeAgent, opencodeAgent, builtIn("direct"), builtIn("openai")])(
  "$name: the model sees the thread and none of a setup, also after one that failed",
  async (agent) => {
    const server = await serveAgent(agent)
    const modelSelection = {
      instanceId: agent.instanceId,
      ...(agent.name === agent.dialect.transport && { model: "claude-sonnet-5-5" }),
    }
    await server.dispatch({ type: "thread.create", threadId: "main", modelSelection, worktreePath: scratchFolder() })
    await server.send("main", "one")
    const setup = "echo marmalade; test -f tried || { touch tried; exit 1; }"
    const fork = { sourceThreadId: "main", targetThreadId: "fork", workspace: "isolated", setup } as const
    await server.dispatch({ type: "thread.fork", ...fork })

    expect((await server.send("fork", "two")).runs.at(-1)?.error?._tag).toBe("SetupFailed")
    for (const text of ["three", "four"]) {
      const { runs, visibleTurnItems } = await server.send("fork", text)
      expect(runs.at(-1)?.status).toBe("completed")
      assertSameView(server.model.requests, visibleTurnItems)
    }
    expect(JSON.stringify(server.model.requests)).not.toContain("marmalade")
  },
)
