/** The lines of a Codex rollout, and only those fields of them that are read. */
import { decodeOrNone } from "@heddle/contracts"
import * as Option from "effect/Option"
import { isRecord } from "effect/Predicate"
import * as Schema from "effect/Schema"
import { Amount, AnyObject, Flag, lenient, typed, Words } from "../fields.ts"

const Strings = Schema.Array(Schema.String)
const Parts = Schema.Array(Schema.Struct({ type: Words, text: Words, image_url: Words, url: Words }))
export type Parts = typeof Parts.Type

const Changes = Schema.Record({
  key: Schema.String,
  value: Schema.Struct({ type: Schema.String, content: Words, unified_diff: Words, move_path: Words }),
})
export type Changes = typeof Changes.Type

const Tokens = Schema.Struct({
  input_tokens: Amount,
  cached_input_tokens: Amount,
  cache_write_input_tokens: Amount,
  output_tokens: Amount,
  reasoning_output_tokens: Amount,
  total_tokens: Amount,
})

const id = Schema.String
const status = Schema.String

const Item = Schema.Union(
  typed("UserMessage", { id, content: Parts }),
  typed("AgentMessage", { id, content: Parts }),
  typed("Plan", { id, text: Schema.String }),
  typed("CommandExecution", {
    id,
    status,
    command: Strings,
    cwd: id,
    aggregated_output: Words,
    exit_code: lenient(Schema.Int),
  }),
  typed("FileChange", { id, status: Words, changes: Changes }),
  typed("McpToolCall", {
    id,
    status,
    server: Schema.String,
    tool: Schema.String,
    arguments: Schema.Unknown,
    result: lenient(Schema.Struct({ content: Parts, structuredContent: Schema.Unknown })),
    error: lenient(Schema.Struct({ message: Schema.String })),
  }),
  typed("CollabAgentToolCall", {
    id,
    status,
    tool: id,
    prompt: Words,
    receiver_thread_ids: Strings,
    agents_states: AnyObject,
  }),
  typed("SubAgentActivity", { id, kind: Schema.String, agent_thread_id: id, agent_path: Schema.String }),
)
export type Item = typeof Item.Type

const Meta = typed("session_meta", {
  id,
  timestamp: Words,
  cwd: Words,
  source: lenient(Schema.Struct({ subagent: Schema.Unknown })),
  /** Of a subagent. Older versions name it only inside `source`. */
  parent_thread_id: Words,
  history_base: lenient(Schema.Struct({ thread_id: id, end_ordinal_exclusive: Schema.Number })),
})
export type Meta = typeof Meta.Type

const Call = Schema.Union(
  typed("function_call", { call_id: id, name: Schema.String, namespace: Words, arguments: Schema.String }),
  typed("custom_tool_call", { call_id: id, name: Schema.String, input: Schema.String }),
  typed("local_shell_call", { call_id: id, action: AnyObject }),
)
export type Call = typeof Call.Type

const output = Schema.Union(Schema.String, Parts, Schema.Struct({ content: Schema.String }))

/** A line's payload, under its own type or else the line's. */
const members = [
  Meta,
  ...Call.members,
  typed("turn_context", { model: Words, cwd: Words }),
  typed("compacted", { message: Words }),
  typed("message", { role: Schema.String, content: Parts }),
  typed("reasoning", { summary: lenient(Parts), content: lenient(Parts) }),
  typed("function_call_output", { call_id: id, output }),
  typed("custom_tool_call_output", { call_id: id, output }),
  typed("web_search_call", { action: Schema.Unknown }),
  typed("task_started", { turn_id: Words }),
  typed("task_complete", { error: lenient(Schema.Struct({ message: Schema.String })) }),
  typed("turn_aborted", {}),
  typed("error", { message: Schema.String }),
  typed("thread_rolled_back", { num_turns: Schema.NonNegativeInt }),
  typed("user_message", { message: Schema.String, images: lenient(Strings) }),
  typed("agent_message", { message: Schema.String }),
  typed("message_between_agents", { author: Schema.String, content: Parts }),
  typed("patch_apply_end", { call_id: id, success: Flag, status: Words, changes: lenient(Changes) }),
  typed("item_completed", { turn_id: Words, item: lenient(Item) }),
  typed("token_count", { info: lenient(Schema.Struct({ total_token_usage: Tokens, last_token_usage: Tokens })) }),
] as const
const Payload = Schema.Union(...members)
export type Payload = typeof Payload.Type

const KNOWN = new Set<unknown>(members.map((member) => member.fields.type.literals[0]))
const decodePayload = decodeOrNone(Payload)
const decodeEnvelope = Schema.decodeUnknownSync(
  Schema.Struct({ timestamp: Words, ordinal: Amount, metadata: lenient(Schema.Struct({ compaction_output: Flag })) }),
)

export type Line = ReturnType<typeof decodeEnvelope> & {
  /** `unknown` is a kind of record that is not read. `malformed` is one that should have been. */
  readonly payload: Payload | { readonly type: "unknown" } | { readonly type: "malformed"; readonly kind: string }
}

/** The oldest files have no wrapper: their first line is the session's, and the others are the model's items. */
export const isOldestHeader = (value: Readonly<Record<string, unknown>>): boolean =>
  !("type" in value) && typeof value.id === "string" && typeof value.timestamp === "string" && "instructions" in value

const unwrapped = (value: Readonly<Record<string, unknown>>): Readonly<Record<string, unknown>> => {
  if (isOldestHeader(value)) return { ...value, type: "session_meta" }
  if (!isRecord(value.payload)) return value
  // An event of the same name is a reply to the user.
  if (value.type === "response_item" && value.payload.type === "agent_message") {
    return { ...value.payload, type: "message_between_agents" }
  }
  return value.type === "response_item" || value.type === "event_msg"
    ? value.payload
    : { ...value.payload, type: value.type }
}

export const decodeLine = (value: unknown): Line => {
  if (!isRecord(value)) return { payload: { type: "unknown" } }
  const inner = unwrapped(value)
  const kind = inner.type
  const malformed = { type: "malformed", kind: String(kind) } as const
  const payload =
    kind === "response_item" || kind === "event_msg"
      ? malformed
      : KNOWN.has(kind)
        ? Option.getOrElse(decodePayload(inner), () => malformed)
        : ({ type: "unknown" } as const)
  return { ...decodeEnvelope(value), payload }
}

export const textsIn = (parts: Parts | null | undefined): Array<string> =>
  (parts ?? []).flatMap(({ text }) => text ?? [])
