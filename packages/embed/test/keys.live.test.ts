import { readdirSync, readFileSync } from "node:fs"
import { join } from "node:path"
import { claudeAgent, codexAgent, opencodeAgent, scriptedModel } from "@heddle/testkit"
import { expect, it, onTestFinished, vi } from "vitest"
import { inTest, modelAt, opened } from "./opened.ts"
import { scratchFolder } from "./scratch.ts"

const VARIABLES = ["OPENAI_API_KEY", "ANTHROPIC_API_KEY", "OTHER_KEY", "OWN_KEY", "HEDDLE_TOKEN"]
const keyIn = (name: string) => `zz-made-up-value-of-${name}`

const settingsOf = async (agent) => {
  if (agent === undefined) return { ...(await modelAt()).openai, apiKeyEnv: "OWN_KEY" }
  const model = await inTest(scriptedModel([agent.dialect]))
  const { config } = await inTest(agent.install({ home: scratchFolder(), modelUrl: model.url }))
  return { ...config, keyEnv: ["OWN_KEY"] }
}

it.each([
  { name: "the built-in agent", agent: undefined, seen: [] },
  { name: "Codex", agent: codexAgent, seen: [] },
  { name: "Claude Code", agent: claudeAgent, seen: [] },
  { name: "an ACP agent", agent: opencodeAgent, seen: ["OWN_KEY=[secret]"] },
])("gives the commands of $name no other instance's key, and stores none", async ({ agent, seen }) => {
  for (const name of VARIABLES) vi.stubEnv(name, keyIn(name))
  vi.stubEnv("ORDINARY", "kept")
  onTestFinished(() => void vi.unstubAllEnvs())
  const recordings = scratchFolder()
  const providers = { agent: await settingsOf(agent) }
  const { heddle, create, send, data } = await opened({ providers, trajectory: { dir: recordings } })
  await heddle.providers.set("later", { ...(await modelAt()).openai, apiKeyEnv: "OTHER_KEY" })
  await create("t", "agent", { runtimeMode: "full-access" })

  const { turnItems } = await send("t", `!shell env | grep -E '^(${VARIABLES.join("|")}|ORDINARY)=.' | sort`)
  const { output } = turnItems.find(({ type }) => type === "tool_call")
  expect(output.match(/^[A-Z_]+=.*/gm)).toEqual(["ORDINARY=kept", ...seen])

  await heddle.close()
  const stored = [join(data, "heddle.db"), ...readdirSync(recordings).map((name) => join(recordings, name))]
  expect(stored.length).toBeGreaterThan(1)
  expect(stored.filter((file) => readFileSync(file).includes(keyIn("")))).toEqual([])
})

it.each([
  { name: "the built-in agent", agent: undefined },
  { name: "Codex", agent: codexAgent },
  { name: "Claude Code", agent: claudeAgent },
  { name: "an ACP agent", agent: opencodeAgent },
])("passes a variable with a secret's name to the commands of $name, and conceals its value", async ({ agent }) => {
  const value = keyIn("GITHUB_TOKEN")
  vi.stubEnv("GITHUB_TOKEN", value)
  vi.stubEnv("OWN_KEY", keyIn("OWN_KEY"))
  onTestFinished(() => void vi.unstubAllEnvs())
  const { heddle, create, send, data } = await opened({ providers: { agent: await settingsOf(agent) } })
  const worktreePath = scratchFolder()
  await create("t", "agent", { runtimeMode: "full-access", worktreePath })

  const { turnItems } = await send("t", "!shell printenv GITHUB_TOKEN | tee seen")
  expect(readFileSync(join(worktreePath, "seen"), "utf8")).toBe(`${value}\n`)
  expect(turnItems.find(({ type }) => type === "tool_call").output).toContain("[secret]")
  for (const format of ["snapshot", "atif"]) {
    expect(JSON.stringify(await heddle.thread.export({ threadId: "t", format }))).not.toContain(value)
  }
  await heddle.close()
  expect(readFileSync(join(data, "heddle.db")).includes(value)).toBe(false)
})
