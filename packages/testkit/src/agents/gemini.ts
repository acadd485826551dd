import { mkdirSync, rmSync, writeFileSync } from "node:fs"
import { createRequire } from "node:module"
import { join } from "node:path"
import { makeCatalogue, withEstimatedCost } from "@heddle/agent/pricing"
import { acpProvider, acpTransport, capabilitiesOf } from "@heddle/providers/acp"
import * as Effect from "effect/Effect"
import { geminiDialect } from "../model/gemini.ts"
import type { Agent } from "./Agent.ts"

const instanceId = "gemini"

/** All that would leave loopback is off. The model is left at the default, which a router chooses for each turn. */
const SETTINGS = {
  general: { enableAutoUpdate: false, enableAutoUpdateNotification: false },
  privacy: { usageStatisticsEnabled: false },
  telemetry: { enabled: false },
  tools: { useRipgrep: false },
  security: { auth: { selectedType: "gemini-api-key" } },
}

/** Made-up prices for the router's own model, and for the one that it chooses. */
const MODELS = {
  "gemini-3.5-flash-lite": { price: { input: 0.1, output: 1 } },
  "gemini-3.8-flash": { price: { input: 1, output: 10, cacheRead: 0.1 } },
}

const capabilities = capabilitiesOf({ command: "gemini", args: ["--acp"], env: {} })

const writeSettings = (home: string, more: object = {}): void => {
  mkdirSync(join(home, ".gemini"), { recursive: true })
  writeFileSync(join(home, ".gemini", "settings.json"), JSON.stringify({ ...SETTINGS, ...more }))
}

/** Gemini CLI, as an ACP agent. */
export const geminiAgent: Agent = {
  name: "gemini",
  instanceId,
  dialect: geminiDialect,

  install: ({ home, modelUrl }) =>
    Effect.sync(() => {
      writeSettings(home)
      const env = {
        HOME: home,
        GEMINI_API_KEY: "made-up-gemini-key",
        GOOGLE_GEMINI_BASE_URL: modelUrl,
        GEMINI_CLI_TRUST_WORKSPACE: "true",
        // It would otherwise look in the system's keychain.
        GEMINI_FORCE_FILE_STORAGE: "true",
        // It would otherwise start itself a second time, with a larger heap.
        GEMINI_CLI_NO_RELAUNCH: "true",
      }
      const program = createRequire(import.meta.url).resolve("@google/gemini-cli/bundle/gemini.js")
      const config = { driver: "acp", command: process.execPath, args: [program, "--acp"], env, models: MODELS }
      return {
        config,
        transport: acpTransport({ ...config, env: { PATH: process.env.PATH ?? "", ...env } }),
        forgetSessions: Effect.sync(() => rmSync(join(home, ".gemini", "tmp"), { recursive: true, force: true })),
      }
    }),

  addPromptHook: async (home, command) =>
    writeSettings(home, { hooks: { BeforeAgent: [{ hooks: [{ type: "command", command }] }] } }),
  hidesHookReason: true,

  provider: (transport) =>
    Effect.map(acpProvider({ instanceId, transport, capabilities }), (provider) =>
      withEstimatedCost(provider, makeCatalogue({ transport: "openai", region: null }, MODELS)),
    ),
}
