import type { Provider } from "@heddle/core"
import * as Effect from "effect/Effect"
import type * as Scope from "effect/Scope"
import { drivers, type ProviderConfig } from "./drivers.ts"
import type { Config } from "./schema.ts"

/** Offered whether installed or not, so that `providers.list` can say what is missing and how to get it. */
const defaultInstances: Record<string, ProviderConfig> = {
  codex: { driver: "codex" },
  claudeAgent: { driver: "claude-agent" },
}

/** The provider instances that a config asks for, and always `echo`. No agent program starts yet. */
export const providersOf = (config: Config): Effect.Effect<ReadonlyArray<Provider>, never, Scope.Scope> => {
  const instances = { ...(config.providers ?? defaultInstances), echo: { driver: "echo" } }
  return Effect.all(
    Object.entries(instances).flatMap(([id, settings]) => drivers.flatMap(({ make }) => make(id, settings) ?? [])),
  )
}
