import { type ModelOptions, modelApiDialects, modelEndpoints, type Script, scriptedModel } from "@heddle/testkit"
import * as Effect from "effect/Effect"
import { anthropicApi } from "../../src/api/anthropic/index.ts"
import { openaiApi } from "../../src/api/openai/index.ts"
import type { Message, ModelApi, ModelEvent, ModelRequest, ToolCallPart, TransportName } from "../../src/api/port.ts"

export const CLAUDE_TRANSPORTS = ["direct", "vertex", "bedrock"] as const
export const TRANSPORTS = [...CLAUDE_TRANSPORTS, "openai", "responses"] as const

export const SHELL = { name: "shell", description: "Runs a command.", inputSchema: { type: "object" } }

export const user = (text: string): Message => ({ role: "user", parts: [{ type: "text", text }] })
export const said = (text: string): Message => ({ role: "assistant", parts: [{ type: "text", text }] })
export const call = (id: string, input: ToolCallPart["input"] = {}, name = "shell"): ToolCallPart => ({
  type: "tool_call",
  id,
  name,
  input,
})
export const results = (...ids: ReadonlyArray<string>): Message => ({
  role: "tool",
  results: ids.map((callId) => ({ callId, output: "ok", isError: false })),
})

export const requestOf = (fields: Partial<ModelRequest> = {}): ModelRequest => ({
  model: "claude-sonnet-5-5",
  system: "Be brief.",
  tools: [SHELL],
  messages: [user("hello")],
  maxOutputTokens: 1000,
  effort: null,
  ...fields,
})

/** Sends requests, and keeps the events of all of them. */
export const senderFor = (api: ModelApi) => {
  const events: Array<ModelEvent> = []
  return {
    events,
    charges: () => events.findLast((event) => event.type === "charges")?.charges,
    send: (fields?: Partial<ModelRequest>) =>
      api.send(requestOf(fields), (event) => Effect.sync(() => void events.push(event))),
  }
}

export const apiAt = (url: string, transport: TransportName): ModelApi => {
  const { env, ...entries } = modelEndpoints(url)
  return (entries[transport].driver === "openai" ? openaiApi : anthropicApi)({ ...entries[transport], env })
}

/** One transport, through its real SDK, to a scripted model. */
export const connect = (transport: TransportName, script?: Script, options?: ModelOptions) =>
  Effect.map(scriptedModel(modelApiDialects, script, options), (model) => {
    const api = apiAt(model.url, transport)
    return { model, api, ...senderFor(api) }
  })

/** A `fetch` that reaches no server. It keeps its requests and gives each the same response. */
export const cannedFetch = (respond: () => Response) => {
  const seen: Array<Request> = []
  const fetch: typeof globalThis.fetch = async (url, init) => {
    seen.push(new Request(url, init))
    return respond()
  }
  return { seen, fetch }
}

export const eventStream = (frames: ReadonlyArray<object>): Response => {
  const events = frames.map(
    (frame) => `${"type" in frame ? `event: ${frame.type}\n` : ""}data: ${JSON.stringify(frame)}\n\n`,
  )
  return new Response(events.join(""), { headers: { "content-type": "text/event-stream" } })
}

/** A transport with its default address and made-up credentials, whose every request gets this response. */
export const canned = (transport: TransportName, respond: () => Response) => {
  const { env, ...entries } = modelEndpoints("")
  const { seen, fetch } = cannedFetch(respond)
  const api =
    entries[transport].driver === "openai"
      ? openaiApi({ api: transport === "openai" ? "chat" : undefined, apiKey: "made-up-openai-key", env, fetch })
      : anthropicApi({ ...entries[transport], baseUrl: undefined, env, fetch })
  return { seen, ...senderFor(api) }
}
