/** What Codex sends unasked. Only the fields that the driver reads are named, so others may change. */
import { decodeOrNone } from "@heddle/contracts"
import * as Schema from "effect/Schema"

export const AnyObject = Schema.Record({ key: Schema.String, value: Schema.Unknown })

/** Codex writes an absent value as `null`, or leaves it out. */
export const optional = <S extends Schema.Schema.Any>(schema: S) => Schema.optionalWith(schema, { nullable: true })

const item = <const Type extends string, Fields extends Schema.Struct.Fields>(type: Type, fields: Fields) =>
  Schema.Struct({ type: Schema.Literal(type), id: Schema.String, ...fields })

const PatchedFile = Schema.Struct({
  path: Schema.String,
  kind: Schema.Struct({ type: Schema.String, move_path: optional(Schema.String) }),
  diff: Schema.String,
})
export type PatchedFile = typeof PatchedFile.Type

/** A question that the model does not wait for. */
const AsyncQuestion = Schema.Struct({ title: Schema.String, options: optional(Schema.Array(Schema.String)) })
export type AsyncQuestion = typeof AsyncQuestion.Type

/** An item of any other type, or of a known type in a shape that the driver does not know. */
const OtherItem = Schema.transform(
  Schema.Struct({ type: Schema.String, id: Schema.String }, AnyObject),
  item("other", { name: Schema.String, fields: AnyObject }),
  {
    decode: ({ type, id, ...fields }) => ({ type: "other" as const, id, name: type, fields }),
    encode: ({ id, name, fields }) => ({ ...fields, type: name, id }),
  },
)

const NativeItem = Schema.Union(
  item("userMessage", {}),
  item("hookPrompt", {}),
  item("agentMessage", { text: Schema.String, questions: optional(Schema.Array(AsyncQuestion)) }),
  item("plan", { text: Schema.String }),
  item("reasoning", { summary: Schema.Array(Schema.String), content: Schema.Array(Schema.String) }),
  item("commandExecution", {
    command: Schema.String,
    cwd: Schema.String,
    status: Schema.String,
    aggregatedOutput: optional(Schema.String),
    exitCode: optional(Schema.Number),
  }),
  item("fileChange", { changes: Schema.Array(PatchedFile), status: Schema.String }),
  item("mcpToolCall", {
    server: Schema.String,
    tool: Schema.String,
    arguments: Schema.Unknown,
    status: Schema.String,
    result: optional(
      Schema.Struct({
        content: Schema.Array(Schema.Struct({ type: Schema.String, text: optional(Schema.String) })),
        structuredContent: optional(Schema.Unknown),
      }),
    ),
    error: optional(Schema.Struct({ message: Schema.String })),
  }),
  item("webSearch", { query: Schema.String, action: optional(Schema.Unknown), results: optional(Schema.Unknown) }),
  item("collabAgentToolCall", {
    tool: Schema.String,
    status: Schema.String,
    receiverThreadIds: Schema.Array(Schema.String),
    prompt: optional(Schema.String),
    model: optional(Schema.String),
    agentsStates: AnyObject,
  }),
  item("subAgentActivity", {
    kind: Schema.String,
    agentThreadId: Schema.String,
    agentPath: Schema.String,
    /** Of one that has `completed`. Codex leaves it out, and Heddle adds it. */
    answer: optional(Schema.String),
    model: optional(Schema.String),
  }),
  item("contextCompaction", {}),
  OtherItem,
)
export type NativeItem = typeof NativeItem.Type

const TurnError = Schema.Struct({
  message: Schema.String,
  /** A code, or an object whose one key is the code. */
  codexErrorInfo: optional(
    Schema.Union(
      Schema.String,
      Schema.Record({ key: Schema.String, value: Schema.Struct({ httpStatusCode: optional(Schema.Number) }) }),
      Schema.transform(Schema.Unknown, Schema.String, { decode: () => "other", encode: (code) => code }),
    ),
  ),
  additionalDetails: optional(Schema.String),
})
export type TurnError = typeof TurnError.Type

const Turn = Schema.Struct({ id: Schema.String, status: Schema.String, error: optional(TurnError) })
export type Turn = typeof Turn.Type

const Tokens = Schema.Struct({
  totalTokens: Schema.Number,
  inputTokens: Schema.Number,
  cachedInputTokens: Schema.Number,
  cacheWriteInputTokens: optional(Schema.Number),
  outputTokens: Schema.Number,
  reasoningOutputTokens: Schema.Number,
})
export type Tokens = typeof Tokens.Type

/** The one notification that comes from the transport, and not from Codex. */
export const UNREPORTED_CALL = "heddle/unreportedCall"

const UnreportedCall = Schema.Struct({
  id: Schema.String,
  name: Schema.String,
  input: Schema.String,
  output: optional(Schema.String),
})
export type UnreportedCall = typeof UnreportedCall.Type

const HookRun = Schema.Struct({
  id: Schema.String,
  eventName: optional(Schema.String),
  executionMode: optional(Schema.String),
  status: optional(Schema.String),
  entries: optional(Schema.Array(Schema.Struct({ kind: Schema.String, text: Schema.String }))),
})
export type HookRun = typeof HookRun.Type

export const RequestId = Schema.Union(Schema.String, Schema.Number)
export type RequestId = typeof RequestId.Type

const notification = <const Method extends string, Fields extends Schema.Struct.Fields>(
  method: Method,
  fields: Fields,
) => Schema.Struct({ method: Schema.Literal(method), params: Schema.Struct({ threadId: Schema.String, ...fields }) })

const turnId = Schema.String
const delta = { turnId, itemId: Schema.String, delta: Schema.String }

const Notification = Schema.Union(
  notification("turn/started", { turn: Turn }),
  notification("turn/completed", { turn: Turn }),
  notification("item/started", { turnId, item: NativeItem }),
  notification("item/completed", { turnId, item: NativeItem }),
  notification("item/agentMessage/delta", delta),
  notification("item/plan/delta", delta),
  notification("item/reasoning/summaryTextDelta", { ...delta, summaryIndex: Schema.Number }),
  notification("item/reasoning/textDelta", { ...delta, contentIndex: Schema.Number }),
  notification("item/commandExecution/outputDelta", delta),
  notification("item/mcpToolCall/progress", { turnId }),
  notification("turn/plan/updated", {
    turnId,
    explanation: optional(Schema.String),
    plan: Schema.Array(Schema.Struct({ step: Schema.String, status: Schema.String })),
  }),
  notification("thread/tokenUsage/updated", {
    turnId,
    tokenUsage: Schema.Struct({ total: Tokens, last: Tokens, modelContextWindow: optional(Schema.Number) }),
  }),
  notification("model/rerouted", { turnId, fromModel: Schema.String, toModel: Schema.String }),
  notification("error", { turnId, error: TurnError, willRetry: Schema.Boolean }),
  notification("serverRequest/resolved", { requestId: RequestId }),
  notification("hook/started", { run: HookRun }),
  notification("hook/completed", { run: HookRun }),
  notification("thread/closed", {}),
  notification(UNREPORTED_CALL, { turnId, call: UnreportedCall }),
)
export type Notification = typeof Notification.Type

const request = <const Method extends string, Fields extends Schema.Struct.Fields>(method: Method, fields: Fields) =>
  Schema.Struct({ id: RequestId, ...notification(method, fields).fields })

const reason = optional(Schema.String)

const Paths = optional(Schema.Array(Schema.String))

/** What Codex wants beyond its sandbox. `entries` is to replace `read` and `write`, and for now repeats them. */
export const Permissions = Schema.Struct({
  network: optional(Schema.Struct({ enabled: optional(Schema.Boolean) })),
  fileSystem: optional(
    Schema.Struct({
      read: Paths,
      write: Paths,
      entries: optional(
        Schema.Array(
          Schema.Struct({
            access: Schema.String,
            path: Schema.Struct({
              path: optional(Schema.String),
              pattern: optional(Schema.String),
              value: optional(
                Schema.Struct({ kind: Schema.String, path: optional(Schema.String), subpath: optional(Schema.String) }),
              ),
            }),
          }),
        ),
      ),
    }),
  ),
})
export type Permissions = typeof Permissions.Type

const ServerRequest = Schema.Union(
  request("item/commandExecution/requestApproval", {
    reason,
    command: optional(Schema.String),
    cwd: optional(Schema.String),
    kind: optional(Schema.String),
    networkApprovalContext: optional(Schema.Struct({ host: Schema.String, protocol: Schema.String })),
    additionalPermissions: optional(Permissions),
  }),
  request("item/fileChange/requestApproval", { reason, itemId: Schema.String, grantRoot: optional(Schema.String) }),
  request("item/permissions/requestApproval", { reason, permissions: AnyObject }),
  request("item/tool/requestUserInput", {
    itemId: Schema.String,
    questions: Schema.Array(
      Schema.Struct({
        id: Schema.String,
        header: optional(Schema.String),
        question: Schema.String,
        isSecret: optional(Schema.Boolean),
        options: optional(Schema.Array(Schema.Struct({ label: Schema.String, description: optional(Schema.String) }))),
      }),
    ),
  }),
  // Codex asks leave for an MCP tool call as an elicitation. A server's own forms are not supported.
  request("mcpServer/elicitation/request", {
    serverName: Schema.String,
    message: Schema.String,
    _meta: Schema.Struct({
      codex_approval_kind: Schema.Literal("mcp_tool_call"),
      tool_name: optional(Schema.String),
      tool_params: optional(Schema.Unknown),
    }),
  }),
)
export type ServerRequest = typeof ServerRequest.Type

export type ThreadMessage = Notification | ServerRequest

export const decodeNotification = decodeOrNone(Notification)
export const decodeServerRequest = decodeOrNone(ServerRequest)

/** Frequent or large, and of no use to the driver. */
export const UNWANTED_NOTIFICATIONS = [
  "configWarning",
  "item/fileChange/outputDelta",
  "item/fileChange/patchUpdated",
  "item/reasoning/summaryPartAdded",
  "mcpServer/startupStatus/updated",
  "remoteControl/status/changed",
  "skills/changed",
  "thread/goal/cleared",
  "thread/readState/changed",
  "thread/settings/updated",
  "thread/started",
  "thread/status/changed",
  "turn/diff/updated",
  "warning",
]
