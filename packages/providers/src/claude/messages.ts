import * as Either from "effect/Either"
import * as Schema from "effect/Schema"

/*
 * The parts of the SDK's messages that the driver reads. The transport prunes each message to these
 * fields, so nothing else reaches the driver or a recording.
 */

const maybe = <S extends Schema.Schema.All>(schema: S) => Schema.optional(Schema.NullOr(schema))

/** Null for a shape that a later Claude Code, or somebody's tool, made up. */
const orNull = <A, I>(schema: Schema.Schema<A, I>) =>
  Schema.NullOr(schema).annotations({ decodingFallback: () => Either.right(null) })

const typed = <const Type extends string, Fields extends Schema.Struct.Fields>(type: Type, fields: Fields) =>
  Schema.Struct({ type: Schema.Literal(type), ...fields })

const system = <const Subtype extends string, Fields extends Schema.Struct.Fields>(subtype: Subtype, fields: Fields) =>
  typed("system", { subtype: Schema.Literal(subtype), ...fields })

/** The prompts that a message answers. */
const answers = { user_message_uuids: maybe(Schema.Array(Schema.String)) }

/** A sub-agent's messages name the tool call that started it. */
const anyAgent = { parent_tool_use_id: maybe(Schema.String) }

/** For the messages that are of no use from a sub-agent, which then do not decode. */
const mainAgent = { parent_tool_use_id: Schema.optional(Schema.Null) }

const Text = typed("text", { text: Schema.String })
const Thinking = typed("thinking", { thinking: Schema.String })

export const ToolInput = Schema.Record({ key: Schema.String, value: Schema.Unknown })

const ToolUse = typed("tool_use", { id: Schema.String, name: Schema.String, input: ToolInput })
export type ToolUse = typeof ToolUse.Type

const ToolResult = typed("tool_result", {
  tool_use_id: Schema.String,
  content: maybe(Schema.Union(Schema.String, Schema.Array(orNull(Text)))),
  is_error: maybe(Schema.Boolean),
})
export type ToolResult = typeof ToolResult.Type

const Hunk = Schema.Struct({
  oldStart: Schema.Number,
  oldLines: Schema.Number,
  newStart: Schema.Number,
  newLines: Schema.Number,
  lines: Schema.Array(Schema.String),
})

export const Patch = Schema.Struct({ type: maybe(Schema.String), structuredPatch: Schema.Array(Hunk) })
export type Patch = typeof Patch.Type

const RequestUsage = Schema.Struct({
  input_tokens: maybe(Schema.Number),
  output_tokens: maybe(Schema.Number),
  cache_read_input_tokens: maybe(Schema.Number),
  cache_creation_input_tokens: maybe(Schema.Number),
  cache_creation: maybe(Schema.Struct({ ephemeral_1h_input_tokens: maybe(Schema.Number) })),
})
export type RequestUsage = typeof RequestUsage.Type

/** A request to the model, with its tokens as far as they are counted yet. */
export const CountedRequest = Schema.Struct({
  id: maybe(Schema.String),
  model: Schema.String,
  usage: Schema.optional(orNull(RequestUsage)),
  stop_reason: maybe(Schema.String),
})

const StreamEvent = typed("stream_event", {
  ...mainAgent,
  ...answers,
  event: Schema.Union(
    typed("message_start", { message: Schema.optional(orNull(CountedRequest)) }),
    typed("message_delta", {
      delta: Schema.Struct({ stop_reason: maybe(Schema.String) }),
      usage: Schema.optional(orNull(RequestUsage)),
    }),
    typed("content_block_delta", {
      delta: Schema.Union(
        typed("text_delta", { text: Schema.String }),
        typed("thinking_delta", { thinking: Schema.String }),
      ),
    }),
  ),
})
export type StreamEvent = typeof StreamEvent.Type

const AssistantMessage = typed("assistant", {
  ...anyAgent,
  ...answers,
  uuid: Schema.String,
  message: Schema.Struct({
    ...CountedRequest.fields,
    content: Schema.Array(orNull(Schema.Union(Text, Thinking, ToolUse))),
  }),
  error: maybe(Schema.String),
  aborted: maybe(Schema.Boolean),
  supersedes: maybe(Schema.Array(Schema.String)),
})
export type AssistantMessage = typeof AssistantMessage.Type

const UserMessage = typed("user", {
  ...anyAgent,
  uuid: Schema.String,
  message: Schema.Struct({
    content: Schema.Union(Schema.String, Schema.Array(orNull(Schema.Union(Text, ToolResult)))),
  }),
  /** Claude Code tells the model that its reply was stopped, and asks again. */
  refusal_retry: maybe(Schema.Boolean),
  tool_use_result: Schema.optional(orNull(Patch)),
  tool_result_meta: Schema.optional(
    orNull(Schema.Array(Schema.Struct({ id: Schema.String, non_execution_kind: maybe(Schema.String) }))),
  ),
})
export type UserMessage = typeof UserMessage.Type

const ModelUsage = Schema.Struct({
  inputTokens: Schema.Number,
  outputTokens: Schema.Number,
  thinkingTokens: maybe(Schema.Number),
  cacheReadInputTokens: Schema.Number,
  cacheCreationInputTokens: Schema.Number,
  costUSD: Schema.Number,
  contextWindow: maybe(Schema.Number),
  costBasis: maybe(Schema.String),
  canonicalModel: maybe(Schema.String),
})

/** Lenient throughout, since a result that did not decode would leave its run open. */
const ResultMessage = typed("result", {
  ...answers,
  is_error: maybe(Schema.Boolean),
  result: maybe(Schema.String),
  errors: Schema.optional(orNull(Schema.Array(Schema.String))),
  terminal_reason: maybe(Schema.String),
  usage: Schema.optional(orNull(RequestUsage)),
  model_usage_since_last_result: Schema.optional(orNull(Schema.Record({ key: Schema.String, value: ModelUsage }))),
})
export type ResultMessage = typeof ResultMessage.Type

const CompactBoundary = system("compact_boundary", {
  ...mainAgent,
  compact_metadata: Schema.Struct({
    trigger: Schema.String,
    pre_tokens: maybe(Schema.Number),
    post_tokens: maybe(Schema.Number),
  }),
})
export type CompactBoundary = typeof CompactBoundary.Type

/** What a `UserPromptSubmit` hook made of a message. One that was only stopped is kept, and goes with the next. */
const PromptRefusal = Schema.Struct({
  kind: Schema.Literal("blocked_by_hook", "stopped_by_hook"),
  prompt_kept: Schema.Boolean,
  reason: maybe(Schema.String),
})
export type PromptRefusal = typeof PromptRefusal.Type

const SystemMessage = Schema.Union(
  CompactBoundary,
  system("model_refusal_fallback", {
    scope: maybe(Schema.String),
    original_model: Schema.String,
    fallback_model: Schema.String,
    retracted_message_uuids: maybe(Schema.Array(Schema.String)),
  }),
  system("status", { status: maybe(Schema.String) }),
  system("api_retry", {
    attempt: Schema.Number,
    max_retries: Schema.Number,
    retry_delay_ms: Schema.Number,
    error: Schema.String,
  }),
  system("informational", {
    level: Schema.Literal("warning"),
    content: Schema.String,
    prompt_submit_outcome: Schema.optional(orNull(PromptRefusal)),
  }),
)
export type SystemMessage = typeof SystemMessage.Type

const HookMessage = typed("system", {
  subtype: Schema.Literal("hook_started", "hook_response"),
  hook_id: Schema.String,
})
export type HookMessage = typeof HookMessage.Type

export const AgentMessage = Schema.Union(
  HookMessage,
  typed("command_lifecycle", { command_uuid: Schema.String, state: Schema.Literal("started", "cancelled") }),
  // `resetsAt` is in seconds since the epoch.
  typed("rate_limit_event", {
    rate_limit_info: Schema.Struct({ status: Schema.String, resetsAt: maybe(Schema.Number) }),
  }),
  StreamEvent,
  AssistantMessage,
  UserMessage,
  SystemMessage,
  ResultMessage,
)
export type AgentMessage = typeof AgentMessage.Type
