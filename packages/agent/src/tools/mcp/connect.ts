import { MCP_CALL_SECONDS, MCP_START_SECONDS, type McpServer, mcpStartFailure, type ProviderFailed } from "@heddle/core"
import { Client } from "@modelcontextprotocol/sdk/client/index.js"
import { SSEClientTransport } from "@modelcontextprotocol/sdk/client/sse.js"
import { StreamableHTTPClientTransport } from "@modelcontextprotocol/sdk/client/streamableHttp.js"
import { CallToolResultSchema, ErrorCode, McpError, type Tool } from "@modelcontextprotocol/sdk/types.js"
import * as Effect from "effect/Effect"
import type * as Scope from "effect/Scope"
import { sleepRealTime } from "../realTime.ts"
import type { McpConnection } from "./port.ts"
import { resultText } from "./result.ts"
import { StdioTransport } from "./StdioTransport.ts"

const GOODBYE_MS = 1_000

const REMOTE = { http: StreamableHTTPClientTransport, sse: SSEClientTransport }

const reasonOf = (error: unknown): string => {
  if (!(error instanceof Error)) return String(error)
  return error.cause === undefined ? error.message : `${error.message}: ${reasonOf(error.cause)}`
}

const listTools = async (client: Client, signal: AbortSignal): Promise<ReadonlyArray<Tool>> => {
  if (client.getServerCapabilities()?.tools === undefined) return []
  const tools: Array<Tool> = []
  let cursor: string | undefined
  do {
    const page = await client.listTools({ cursor }, { signal })
    tools.push(...page.tools)
    cursor = page.nextCursor
  } while (cursor)
  return tools
}

/** Starts or reaches a server, for the life of the scope. */
export const connect = (server: McpServer, cwd: string): Effect.Effect<McpConnection, ProviderFailed, Scope.Scope> =>
  Effect.gen(function* () {
    const client = new Client({ name: "heddle", version: "1" })
    const transport =
      server.transport === "stdio"
        ? new StdioTransport(server, cwd)
        : new REMOTE[server.transport](new URL(server.url), { requestInit: { headers: server.headers } })
    const explain = (error: unknown): string =>
      [reasonOf(error), transport instanceof StdioTransport && transport.lastWords].filter(Boolean).join(": ")

    let current = true
    const outdate = (): void => {
      current = false
    }
    client.onclose = outdate
    yield* Effect.addFinalizer(() =>
      Effect.gen(function* () {
        if (transport instanceof StreamableHTTPClientTransport) {
          const goodbye = Effect.ignore(Effect.tryPromise(() => transport.terminateSession()))
          yield* Effect.interruptible(Effect.raceFirst(goodbye, sleepRealTime(GOODBYE_MS)))
        }
        yield* Effect.promise(() => transport.close())
      }),
    )

    const tools = yield* Effect.raceFirst(
      Effect.tryPromise({
        try: (signal) => client.connect(transport).then(() => listTools(client, signal)),
        catch: (error) => mcpStartFailure(server.name, explain(error)),
      }),
      Effect.andThen(sleepRealTime(MCP_START_SECONDS * 1000), () =>
        mcpStartFailure(server.name, explain(`no answer within ${MCP_START_SECONDS} s`)),
      ),
    )

    const call: McpConnection["call"] = async (name, input, signal) => {
      try {
        const options = { signal, timeout: MCP_CALL_SECONDS * 1000 }
        const result = CallToolResultSchema.parse(await client.callTool({ name, arguments: input }, undefined, options))
        return { failed: result.isError === true, text: resultText(result) }
      } catch (error) {
        const answered = error instanceof McpError && error.code !== ErrorCode.ConnectionClosed
        if (answered || signal.aborted) return { failed: true, text: reasonOf(error) }
        outdate()
        return { failed: true, text: `The connection to MCP server "${server.name}" failed: ${explain(error)}` }
      }
    }
    return { server: server.name, tools, call, isCurrent: () => current }
  })
