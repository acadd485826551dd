import { ProviderFailed } from "./errors.ts"
import type { McpServer } from "./port.ts"

/** How long a server gets to start and list its tools. */
export const MCP_START_SECONDS = 30

/** How long one call may take. It is below the deadline of a stalled run, so that the model hears of it. */
export const MCP_CALL_SECONDS = 600

/** The name of a call's item, and of the tool in an approval, on every driver. */
export const mcpToolName = (server: string, tool: string): string => `mcp__${server}__${tool}`.replace(/[^\w-]/g, "_")

export const mcpStartFailure = (server: string, cause: string): ProviderFailed =>
  new ProviderFailed({
    message: `MCP server "${server}" did not start (${cause}). Correct it in the config, or take it out of the thread's mcpServers.`,
  })

export const mcpTransportRefused = (agent: string, { name, transport }: McpServer): ProviderFailed =>
  new ProviderFailed({
    message: `${agent} takes no MCP server over ${transport.toUpperCase()}. Remove "${name}" from the thread's mcpServers, or choose another provider.`,
  })
