import { decodeOrNone, TokenUsage } from "@heddle/contracts"
import * as Schema from "effect/Schema"

/** ACP writes an absent value as `null`, or leaves it out. */
const optional = <S extends Schema.Schema.Any>(schema: S) => Schema.optionalWith(schema, { nullable: true })
const Text = optional(Schema.String)
const Flag = optional(Schema.Boolean)
const Count = optional(Schema.Number)

export const Handshake = Schema.Struct({
  protocolVersion: Schema.Number,
  agentInfo: optional(Schema.Struct({ name: Schema.String, title: Text, version: Text })),
  authMethods: optional(Schema.Array(Schema.Struct({ id: Text, type: Text, name: Schema.String, description: Text }))),
  agentCapabilities: optional(
    Schema.Struct({
      loadSession: Flag,
      promptCapabilities: optional(Schema.Struct({ image: Flag })),
      mcpCapabilities: optional(Schema.Struct({ http: Flag, sse: Flag })),
      sessionCapabilities: optional(
        Schema.Struct({
          resume: optional(Schema.Object),
          fork: optional(Schema.Object),
          delete: optional(Schema.Object),
          systemPrompt: optional(Schema.Object),
        }),
      ),
    }),
  ),
})
export type Handshake = typeof Handshake.Type

const Choice = Schema.Struct({ value: Schema.String, name: Text })
const ConfigOption = Schema.Struct({
  id: Schema.String,
  category: Text,
  currentValue: Schema.Unknown,
  options: optional(Schema.Array(Schema.Union(Choice, Schema.Struct({ options: Schema.Array(Choice) })))),
})

/* A name that begins with `_` is not ACP's, apart from `_meta`. Heddle's interpreter of a known program adds it. */

/** What a session can be set to. `modes` and `models` are the older forms of the options in those categories. */
export const Offer = Schema.Struct({
  _tip: Text,
  models: optional(
    Schema.Struct({
      currentModelId: Schema.String,
      availableModels: Schema.Array(Schema.Struct({ modelId: Schema.String, name: Text })),
    }),
  ),
  configOptions: optional(Schema.Array(ConfigOption)),
  modes: optional(
    Schema.Struct({
      currentModeId: Schema.String,
      availableModes: Schema.Array(Schema.Struct({ id: Schema.String, name: Schema.String })),
    }),
  ),
})
export type Offer = typeof Offer.Type

export const Created = Schema.Struct({ sessionId: Schema.String, ...Offer.fields })

const Usage = Schema.Struct({
  totalTokens: Schema.Number,
  inputTokens: Schema.Number,
  outputTokens: Schema.Number,
  thoughtTokens: Count,
  cachedReadTokens: Count,
  cachedWriteTokens: Count,
})
export type Usage = typeof Usage.Type

export const PromptResult = Schema.Struct({
  stopReason: Schema.String,
  usage: optional(Usage),
  _meta: optional(Schema.Unknown),
  /** A hook has kept the prompt from the model. The session may hold it all the same, for good or until it is loaded again. */
  _blocked: optional(Schema.Struct({ isStored: Schema.Boolean, endsAtLoad: optional(Schema.Boolean) })),
  _tip: Text,
})
export type PromptResult = typeof PromptResult.Type

const hasQuota = Schema.is(
  Schema.Struct({
    quota: Schema.Struct({ token_count: Schema.Struct({ input_tokens: Schema.Number, output_tokens: Schema.Number }) }),
  }),
)

/** The tokens of a turn. Some agents give them only in `_meta.quota`. */
export const countsIn = ({ usage, _meta }: PromptResult): Usage | undefined => {
  if (usage !== undefined || !hasQuota(_meta)) return usage
  const { input_tokens: inputTokens, output_tokens: outputTokens } = _meta.quota.token_count
  return { totalTokens: inputTokens + outputTokens, inputTokens, outputTokens }
}

const Content = Schema.Struct({
  type: Schema.String,
  text: Text,
  uri: Text,
  resource: optional(Schema.Struct({ text: Text })),
})
export type Content = typeof Content.Type

export const textOf = ({ type, text, uri, resource }: Content): string => text ?? resource?.text ?? uri ?? `[${type}]`

/** Each field that is given replaces the one before it. */
export const ToolCall = Schema.Struct({
  toolCallId: Schema.String,
  name: Text,
  title: Text,
  kind: Text,
  status: Text,
  content: optional(
    Schema.Array(
      Schema.Struct({ type: Schema.String, content: optional(Content), path: Text, oldText: Text, newText: Text }),
    ),
  ),
  locations: optional(Schema.Array(Schema.Struct({ path: Schema.String }))),
  rawInput: optional(Schema.Unknown),
  rawOutput: optional(Schema.Unknown),
})
export type ToolCall = typeof ToolCall.Type

export const Steps = Schema.Array(Schema.Struct({ content: Schema.String, status: Schema.String }))

const update = <const Kinds extends readonly [string, ...Array<string>], Fields extends Schema.Struct.Fields>(
  kinds: Kinds,
  fields: Fields,
) => Schema.Struct({ sessionUpdate: Schema.Literal(...kinds), ...fields })

export const Update = Schema.Union(
  update(["agent_message_chunk", "agent_thought_chunk"], { content: Content, messageId: Text }),
  update(["tool_call", "tool_call_update"], ToolCall.fields),
  update(["plan"], { entries: Steps }),
  update(["compaction_update"], {
    compactionId: Schema.String,
    status: Schema.String,
    summary: optional(Schema.Array(Content)),
  }),
  update(["compaction_summary_chunk"], { compactionId: Schema.String, content: Content }),
  update(["usage_update"], {
    used: Schema.Number,
    size: Schema.Number,
    cost: optional(Schema.Struct({ amount: Schema.Number, currency: Schema.String })),
  }),
  update(["available_commands_update"], { availableCommands: Schema.Array(Schema.Struct({ name: Schema.String })) }),
  update(["_usage"], { model: Schema.NullOr(Schema.String), usage: Usage, isLast: Schema.Boolean }),
  /** Requests beside the conversation, and estimates of those that nobody counted. They say nothing of the context's size. */
  update(["_spent"], {
    model: Schema.NullOr(Schema.String),
    usage: TokenUsage,
    isEstimate: Schema.Boolean,
    isLast: Schema.Boolean,
  }),
  update(["_notice"], { code: Schema.String, text: Schema.String }),
  update(["_retry"], { message: Schema.String, attempt: Schema.Number, delayMs: Schema.Number }),
)
export type Update = typeof Update.Type
export const decodeUpdate = decodeOrNone(Update)

/** Any other kind of update is of no use to Heddle, and is passed over. */
export const UPDATE_KINDS: ReadonlySet<string> = new Set(
  Update.members.flatMap((member) => member.fields.sessionUpdate.literals),
)

export const PermissionRequest = Schema.Struct({
  toolCall: ToolCall,
  options: Schema.Array(Schema.Struct({ optionId: Schema.String, kind: Schema.String })),
})
export type PermissionRequest = typeof PermissionRequest.Type

const Words = optional(Schema.Array(Schema.String))
const Titled = optional(Schema.Array(Schema.Struct({ const: Schema.String, title: Schema.String, description: Text })))

const Field = Schema.Struct({
  type: Schema.Literal("string", "number", "integer", "boolean", "array"),
  title: Text,
  description: Text,
  minimum: Count,
  maximum: Count,
  enum: Words,
  oneOf: Titled,
  items: optional(Schema.Struct({ enum: Words, anyOf: Titled })),
})
export type Field = typeof Field.Type

export const Form = Schema.Struct({
  mode: Schema.Literal("form"),
  message: Schema.String,
  requestedSchema: Schema.Struct({
    properties: optional(Schema.Record({ key: Schema.String, value: Field })),
    required: Words,
  }),
})
export type Form = typeof Form.Type
