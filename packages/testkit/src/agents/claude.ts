import { mkdir, rm, writeFile } from "node:fs/promises"
import { join } from "node:path"
import { anthropicPrices } from "@heddle/agent/pricing"
import { claudeProvider, claudeTransport } from "@heddle/providers/claude"
import * as Effect from "effect/Effect"
import { messagesDialect } from "../model/messages.ts"
import { type Agent, promptHookJson } from "./Agent.ts"

const instanceId = "claudeAgent"

/** The Claude Code binary that comes with the Claude Agent SDK. */
export const claudeAgent: Agent = {
  name: "claude",
  instanceId,
  dialect: messagesDialect,
  install: ({ home, modelUrl }) =>
    Effect.sync(() => {
      const configDir = join(home, ".claude")
      const env = {
        HOME: home,
        CLAUDE_CONFIG_DIR: configDir,
        ANTHROPIC_BASE_URL: modelUrl,
        ANTHROPIC_API_KEY: "made-up-key",
        CLAUDE_CODE_MAX_RETRIES: "0",
        CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC: "1",
        DISABLE_TELEMETRY: "1",
        DISABLE_ERROR_REPORTING: "1",
        DISABLE_AUTOUPDATER: "1",
      }
      const config = { driver: "claude-agent", settingSources: [], env }
      return {
        config,
        transport: claudeTransport({ settingSources: ["user"], env: { PATH: process.env.PATH ?? "", ...env } }),
        forgetSessions: Effect.promise(() => rm(join(configDir, "projects"), { recursive: true, force: true })),
      }
    }),
  addPromptHook: async (home, command) => {
    await mkdir(join(home, ".claude"), { recursive: true })
    await writeFile(join(home, ".claude", "settings.json"), promptHookJson(command))
  },
  provider: (transport) => claudeProvider({ instanceId, transport, prices: anthropicPrices() }),
}
