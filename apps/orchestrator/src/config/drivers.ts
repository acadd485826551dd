import type { Provider } from "@heddle/core"
import { agentEnvironment } from "@heddle/providers/environment"
import * as Effect from "effect/Effect"
import * as Schema from "effect/Schema"
import type * as Scope from "effect/Scope"

type MakeProvider = Effect.Effect<Provider, never, Scope.Scope>

/** A driver's settings, and how to make an instance from them. `make` gives undefined for another driver's. */
const driver = <Settings, Encoded>(
  settings: Schema.Schema<Settings, Encoded>,
  make: (instanceId: string, settings: Settings) => Promise<MakeProvider>,
) => ({
  settings,
  make: (instanceId: string, given: unknown): MakeProvider | undefined =>
    Schema.is(settings)(given) ? Effect.flatten(Effect.promise(() => make(instanceId, given))) : undefined,
})

const agentProgram = {
  command: Schema.optional(Schema.NonEmptyString),
  env: Schema.optional(Schema.Record({ key: Schema.String, value: Schema.String })),
}

/** Every driver that a config file can name. Each is imported only when an instance of it is made. */
export const drivers = [
  driver(
    Schema.Struct({
      driver: Schema.Literal("codex"),
      ...agentProgram,
      args: Schema.optional(Schema.Array(Schema.String)),
    }),
    async (instanceId, { command, args, env }) => {
      const { codexProvider, codexTransport } = await import("@heddle/providers/codex")
      const transport = codexTransport({ command, args, env: agentEnvironment(process.env, env) })
      return codexProvider({ instanceId, transport })
    },
  ),
  driver(
    Schema.Struct({
      driver: Schema.Literal("claude-agent"),
      ...agentProgram,
      settingSources: Schema.optional(Schema.Array(Schema.Literal("user", "project", "local"))),
    }),
    async (instanceId, { command, settingSources, env }) => {
      const { claudeProvider, claudeTransport } = await import("@heddle/providers/claude")
      const transport = claudeTransport({ command, settingSources, env: agentEnvironment(process.env, env) })
      return claudeProvider({ instanceId, transport })
    },
  ),
  driver(Schema.Struct({ driver: Schema.Literal("echo") }), async (instanceId) => {
    const { echoProvider } = await import("@heddle/providers/echo")
    return Effect.succeed({ ...echoProvider, instanceId })
  }),
]

export const ProviderConfig = Schema.Union(...drivers.map(({ settings }) => settings))
export type ProviderConfig = typeof ProviderConfig.Type
