import { McpServerNotFound, NotSupported } from "@heddle/contracts"
import * as Effect from "effect/Effect"
import { ProviderFailed } from "../provider/errors.ts"
import type { McpServer, Provider } from "../provider/port.ts"
import { type McpDefinition, Settings } from "../Settings.ts"

const nameOf = ({ alias, server }: McpDefinition): string => alias ?? server.name

export const requireMcpServers = (
  names: ReadonlyArray<string>,
): Effect.Effect<ReadonlyArray<McpDefinition>, McpServerNotFound, Settings> =>
  Effect.flatMap(Settings, ({ mcpServers }) =>
    Effect.forEach(new Set(names), (name) => {
      const found = mcpServers.find((definition) => nameOf(definition) === name)
      if (found !== undefined) return Effect.succeed(found)
      const field = `mcpServers[${names.indexOf(name)}]`
      const known = mcpServers.map(nameOf).join(", ")
      const remedy = known === "" ? 'Define it under "mcpServers" in the config.' : `The known ones are: ${known}.`
      return new McpServerNotFound({ field, message: `${field}: there is no MCP server "${name}". ${remedy}` })
    }),
  )

/** Asked when a message is queued, and again when its run starts. A thread never runs without its tools. */
export const requireMcp = (
  { instanceId, capabilities }: Provider,
  names: ReadonlyArray<string>,
): Effect.Effect<void, NotSupported> =>
  names.length === 0 || capabilities.mcp === true
    ? Effect.void
    : new NotSupported({
        field: "mcpServers",
        message: `mcpServers: provider "${instanceId}" cannot use MCP servers, and the thread names ${names.join(", ")}. Choose another provider, or clear mcpServers with thread.update.`,
      })

/** The servers for a session. The config may have changed since the thread named them. */
export const usableMcpServers = (
  names: ReadonlyArray<string>,
): Effect.Effect<ReadonlyArray<McpServer>, McpServerNotFound | ProviderFailed, Settings> =>
  Effect.flatMap(requireMcpServers(names), (definitions) => {
    const message = definitions.find(({ problem }) => problem !== undefined)?.problem
    return message === undefined
      ? Effect.succeed(definitions.map(({ server }) => server))
      : new ProviderFailed({ message })
  })
