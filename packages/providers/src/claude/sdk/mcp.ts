import type { McpServerConfig, Query } from "@anthropic-ai/claude-agent-sdk"
import { MCP_CALL_SECONDS, type McpServer, mcpStartFailure, type ProviderFailed } from "@heddle/core"

const configOf = (server: McpServer): McpServerConfig => ({
  ...(server.transport === "stdio"
    ? { type: "stdio", command: server.command, args: [...server.args], env: server.env }
    : { type: server.transport, url: server.url, headers: server.headers }),
  timeout: MCP_CALL_SECONDS * 1000,
})

/** By a request on its input, since the SDK's `mcpServers` option would put their secrets on a command line. */
export const connectServers = async (
  query: Query,
  servers: ReadonlyArray<McpServer>,
): Promise<ProviderFailed | null> => {
  if (servers.length === 0) return null
  const { errors } = await query.setMcpServers(Object.fromEntries(servers.map((one) => [one.name, configOf(one)])))
  const [failed] = Object.entries(errors)
  return failed === undefined ? null : mcpStartFailure(...failed)
}
