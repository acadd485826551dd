import { expect, it } from "@effect/vitest"
import * as Effect from "effect/Effect"
import { providersOf } from "../../src/config/providers.ts"

const models = { small: { limit: { context: 32_000 } }, vast: { limit: { context: 2_000_000 } } }

it.scoped.each([
  { config: { driver: "codex", models }, model: "small", reported: 258_400, window: 32_000 },
  { config: { driver: "codex", models }, model: "vast", reported: 475_000, window: 475_000 },
  { config: { driver: "codex" }, model: null, window: 258_400 },
  { config: { driver: "codex", models, contextWindow: 500_000 }, model: "vast", reported: 258_400, window: 500_000 },
  { config: { driver: "claude-agent", contextWindow: 64_000 }, model: null, reported: 1_000_000, window: 64_000 },
  { config: { driver: "acp", command: "agent", contextWindow: 16_000 }, model: null, window: 16_000 },
])("gives $config.driver a window of $window for the model $model", ({ config, model, reported, window }) =>
  Effect.map(providersOf({ providers: { agent: config } }), (providers) => {
    expect(providers.find(({ instanceId }) => instanceId === "agent").contextWindow(model, reported)).toBe(window)
  }),
)
