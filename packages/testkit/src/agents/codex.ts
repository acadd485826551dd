import { mkdirSync, rmSync, writeFileSync } from "node:fs"
import { createRequire } from "node:module"
import { join } from "node:path"
import { makeCatalogue, withEstimatedCost } from "@heddle/agent/pricing"
import { codexProvider, codexTransport } from "@heddle/providers/codex"
import * as Effect from "effect/Effect"
import { responsesDialect } from "../model/responses.ts"
import { type Agent, promptHookJson } from "./Agent.ts"
import { trustCodexHooks } from "./codexHooks.ts"

/** Everything that would reach the network, or read the machine's shell profile, is off. */
const configToml = (modelUrl: string, model: string | null): string => `${model === null ? "" : `model = "${model}"`}
model_provider = "scripted"
check_for_update_on_startup = false
web_search = "disabled"

[model_providers.scripted]
name = "scripted"
base_url = "${modelUrl}/v1"
env_key = "SCRIPTED_API_KEY"
wire_api = "responses"
request_max_retries = 0
stream_max_retries = 0

[analytics]
enabled = false

[feedback]
enabled = false

[otel]
exporter = "none"
metrics_exporter = "none"

[features]
api_key_model_discovery = false
apps = false
daemon_auto_start = false
daemon_updates = false
in_app_updates = false
plugins = false
remote_plugin = false
shell_snapshot = false
skill_mcp_dependency_install = false
tool_suggest = false
unbounded_connection_retries = false

[shell_environment_policy]
exclude = ["SCRIPTED_API_KEY"]
`

export const codexCommand = (): string => createRequire(import.meta.url).resolve("@openai/codex/bin/codex.js")

const codexOn = (name: string, model: string | null): Agent => ({
  name,
  instanceId: name,
  dialect: responsesDialect,

  install: ({ home, modelUrl }) =>
    Effect.sync(() => {
      const codexHome = join(home, `.${name}`)
      mkdirSync(codexHome, { recursive: true })
      writeFileSync(join(codexHome, "config.toml"), configToml(modelUrl, model))

      const command = codexCommand()
      const env = { HOME: home, CODEX_HOME: codexHome, SCRIPTED_API_KEY: "made-up" }
      const config = { driver: "codex", command, env }
      return {
        config,
        transport: codexTransport({ command, env: { PATH: process.env.PATH ?? "", ...env } }),
        forgetSessions: Effect.sync(() => rmSync(join(codexHome, "sessions"), { recursive: true, force: true })),
      }
    }),

  addPromptHook: (home, hook) => {
    const codexHome = join(home, `.${name}`)
    writeFileSync(join(codexHome, "hooks.json"), promptHookJson(hook))
    return trustCodexHooks(codexCommand(), home, codexHome)
  },

  provider: (transport) =>
    Effect.map(codexProvider({ instanceId: name, transport }), (provider) =>
      withEstimatedCost(provider, makeCatalogue({ transport: "openai", region: null })),
    ),
})

/** Codex on a model that calls its tools directly. */
export const codexAgent = codexOn("codex", "gpt-5.5")

/** Codex on its own default model, which calls them from scripts. */
export const codexDefaultAgent = codexOn("codex-default", null)
