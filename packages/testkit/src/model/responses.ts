import * as Schema from "effect/Schema"
import { askedText, isNestedTool, scriptLine, usesCodeMode } from "./codeMode.ts"
import {
  type Block,
  type Dialect,
  type ModelMessage,
  type Refusal,
  type ServerSentEvent,
  UNKNOWN_MODEL,
} from "./dialect.ts"
import { argumentText, event, halves } from "./events.ts"

const Part = Schema.Struct({
  type: Schema.String,
  text: Schema.optional(Schema.String),
  encrypted_content: Schema.optional(Schema.String),
})

const decodeRequest = Schema.decodeUnknownSync(
  Schema.Struct({
    model: Schema.String,
    instructions: Schema.optional(Schema.String),
    input: Schema.Array(
      Schema.Struct({
        type: Schema.String,
        role: Schema.optional(Schema.String),
        name: Schema.optional(Schema.String),
        arguments: Schema.optional(Schema.Unknown),
        content: Schema.optional(Schema.NullOr(Schema.Array(Part))),
        output: Schema.optional(Schema.Union(Schema.String, Schema.Array(Part))),
      }),
    ),
  }),
)
type InputItem = ReturnType<typeof decodeRequest>["input"][number]

const decodeMetadata = Schema.decodeUnknownSync(Schema.parseJson(Schema.Struct({ request_kind: Schema.String })))

/** What Codex says in the user's name. Anything else counts as a prompt, so a new kind fails a test. */
const ADDED_BY_CODEX = [
  /^<(environment_context|turn_aborted|subagent_notification)>.*<\/\1>\s*$/s,
  /^# AGENTS\.md instructions\b.*<\/INSTRUCTIONS>\s*$/s,
  /^You are performing a CONTEXT CHECKPOINT COMPACTION\./,
  /^<\/?image\b[^>]*>$/,
]

const textsOf = (parts: InputItem["content"]): ReadonlyArray<string> => (parts ?? []).flatMap(({ text }) => text ?? [])

const messagesOf = ({
  type,
  role,
  name,
  arguments: input,
  content,
  output,
}: InputItem): ReadonlyArray<ModelMessage> => {
  if (name === "request_user_input_async" && typeof input === "string")
    return [{ role: "assistant", text: askedText(input) }]
  // A subagent's task is its prompt. The real model encrypts it, and the scripted one does not.
  if (type === "agent_message") {
    return (content ?? []).flatMap(({ encrypted_content: text }) => (text === undefined ? [] : { role: "user", text }))
  }
  if (output !== undefined) {
    return [{ role: "tool", text: typeof output === "string" ? output : textsOf(output).join("\n") }]
  }
  if (role !== "user" && role !== "assistant") return []
  return textsOf(content)
    .filter((text) => role === "assistant" || !ADDED_BY_CODEX.some((pattern) => pattern.test(text)))
    .map((text) => ({ role, text }))
}

interface Output {
  readonly streamed: ReadonlyArray<ServerSentEvent>
  readonly item: object
}

const message = (id: string, text: string): Output => {
  const item = { type: "message", id: `msg_${id}`, role: "assistant" }
  return {
    streamed: [
      event("response.output_item.added", { item: { ...item, content: [] } }),
      ...halves(text).map((delta) => event("response.output_text.delta", { item_id: item.id, delta })),
    ],
    item: { ...item, content: [{ type: "output_text", text }] },
  }
}

const reasoning = (id: string, text: string): Output => {
  const item = { type: "reasoning", id: `rs_${id}` }
  return {
    streamed: [
      event("response.output_item.added", { item: { ...item, summary: [] } }),
      ...halves(text).map((delta) =>
        event("response.reasoning_summary_text.delta", { item_id: item.id, summary_index: 0, delta }),
      ),
    ],
    item: { ...item, summary: [{ type: "summary_text", text }] },
  }
}

/** These take plain text, and not JSON. */
const FREEFORM_TOOLS = ["exec", "apply_patch"]

/** Codex offers the tools of an MCP server, and those for subagents, in a namespace: `NAMESPACE__TOOL`. */
const NAMESPACED = /^(mcp__.+?|multi_agent_v1|collaboration|clock)__(.+)$/

const toolCall = (id: string, fullName: string, input: object | string): Output => {
  const [, namespace, name = fullName] = NAMESPACED.exec(fullName) ?? []
  const call_id = `call_${id}`
  const item = FREEFORM_TOOLS.includes(name)
    ? { type: "custom_tool_call", id: `ctc_${id}`, call_id, name, input }
    : { type: "function_call", id: `fc_${id}`, call_id, name, arguments: argumentText(input), namespace }
  return { streamed: [], item }
}

const outputOf = (block: Block, id: string, codeMode: boolean): Output => {
  const call = (name: string, input: object | string): Output =>
    codeMode && isNestedTool(name) ? toolCall(id, "exec", scriptLine(name, input)) : toolCall(id, name, input)
  switch (block.type) {
    case "text":
      return message(id, block.text)
    case "reasoning":
      return reasoning(id, block.text)
    case "redacted_reasoning":
      return reasoning(id, "")
    case "tool_call":
      return call(block.name, block.input)
    case "plan":
      return message(id, `<proposed_plan>\n${block.text}\n</proposed_plan>`)
    case "shell":
      // A login shell would read the machine's own profile.
      return call("exec_command", { cmd: block.command, login: false })
    case "steps":
      return call("update_plan", { plan: block.steps.map((step) => ({ step, status: "pending" })) })
    case "question": {
      if (codeMode) {
        return call("request_user_input_async", { questions: [{ title: block.question, options: block.options }] })
      }
      const options = block.options.map((label) => ({ label, description: label }))
      const questions = [{ id: "choice", header: "Choice", question: block.question, options }]
      return call("request_user_input", { questions })
    }
    case "write": {
      const lines = block.content.replace(/\n$/, "").split("\n")
      const patch = [
        "*** Begin Patch",
        `*** Add File: ${block.path}`,
        ...lines.map((line) => `+${line}`),
        "*** End Patch",
      ]
      return call("apply_patch", patch.join("\n"))
    }
  }
}

const REFUSALS: Record<Refusal, { readonly status: number; readonly code: string; readonly message: string }> = {
  unauthorized: { status: 401, code: "invalid_api_key", message: "Incorrect API key provided." },
  rate_limited: { status: 429, code: "rate_limit_exceeded", message: "Rate limit reached." },
  server_error: { status: 500, code: "server_error", message: "The server had an error." },
  too_long: { status: 400, code: "context_length_exceeded", message: "Your input exceeds the context window." },
}

/** OpenAI's Responses API, with the tools that Codex offers. */
export const responsesDialect: Dialect = {
  transport: "openai",
  path: "/v1/responses",

  parse: (body, headers) => {
    const { model, instructions, input } = decodeRequest(body)
    const system = input.filter(({ role }) => role === "developer" || role === "system")
    return {
      kind: decodeMetadata(headers["x-codex-turn-metadata"]).request_kind === "compaction" ? "compaction" : "turn",
      model,
      system: [instructions ?? [], ...system.map(({ content }) => textsOf(content))].flat().join("\n"),
      messages: input.flatMap(messagesOf),
      imageCount: input.flatMap(({ content }) => content ?? []).filter(({ type }) => type === "input_image").length,
    }
  },

  stream: ({ blocks, usage, model }, { serial, body }) => {
    const id = `resp_${serial}`
    const events = blocks.flatMap((block, index) => {
      const { streamed, item } = outputOf(block, `${serial}_${index}`, usesCodeMode(body))
      return [...streamed, event("response.output_item.done", { item })]
    })
    const input = usage.input + (usage.cacheRead ?? 0)
    const tokens = {
      input_tokens: input,
      input_tokens_details: { cached_tokens: usage.cacheRead ?? 0 },
      output_tokens: usage.output,
      total_tokens: input + usage.output,
    }
    // This header is how Codex learns that another model has answered.
    const headers = model === undefined ? undefined : { "openai-model": model }
    return {
      opening: [event("response.created", { response: { id, headers } }), ...events.slice(0, -1)],
      closing: [...events.slice(-1), event("response.completed", { response: { id, usage: tokens } })],
    }
  },

  unknownModel: {
    status: 404,
    body: {
      error: {
        type: "invalid_request_error",
        code: "model_not_found",
        message: `The model \`${UNKNOWN_MODEL}\` does not exist or you do not have access to it.`,
      },
    },
  },

  refuse: (refusal) => {
    const { status, ...error } = REFUSALS[refusal]
    return { status, body: { error: { type: status === 500 ? "server_error" : "invalid_request_error", ...error } } }
  },
}
