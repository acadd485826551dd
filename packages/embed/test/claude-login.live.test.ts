import { mkdirSync, writeFileSync } from "node:fs"
import { join } from "node:path"
import { claudeAgent, scriptedModel } from "@heddle/testkit"
import { expect, it, onTestFinished, vi } from "vitest"
import { inTest, opened } from "./opened.ts"
import { scratchFolder } from "./scratch.ts"

const KEY = "made-up-inherited-key"
const LOGIN = {
  accessToken: "made-up-login",
  expiresAt: 4102444800000,
  scopes: ["user:inference"],
  subscriptionType: "max",
}

it.each([
  { when: "has a login", login: true, keyEnv: [], sent: "Bearer made-up-login", billing: "your Claude Max login" },
  { when: "has none", login: false, keyEnv: [], sent: KEY, billing: "the API key" },
  {
    when: "has a login, and is configured for the key",
    login: true,
    keyEnv: ["ANTHROPIC_API_KEY"],
    sent: KEY,
    billing: "the API key",
  },
])("bills Claude Code to $billing if it $when", async ({ login, keyEnv, sent, billing }) => {
  vi.stubEnv("ANTHROPIC_API_KEY", KEY)
  onTestFinished(() => void vi.unstubAllEnvs())
  const model = await inTest(scriptedModel([claudeAgent.dialect]))
  const { config } = await inTest(claudeAgent.install({ home: scratchFolder(), modelUrl: model.url }))
  const { ANTHROPIC_API_KEY: _, ...env } = config.env
  mkdirSync(env.CLAUDE_CONFIG_DIR)
  if (login) writeFileSync(join(env.CLAUDE_CONFIG_DIR, ".credentials.json"), JSON.stringify({ claudeAiOauth: LOGIN }))

  const { heddle, create, send } = await opened({ providers: { claude: { ...config, env, keyEnv } } })
  await create("t", "claude")
  expect((await send("t", "hello")).runs[0].outcome).toBe("completed")
  const { headers } = model.requests.at(-1)
  expect(headers["x-api-key"] ?? headers.authorization).toBe(sent)
  expect((await heddle.providers.list({})).providers[0]).toMatchObject({ billing: expect.stringContaining(billing) })
})
