/** The lines of a Claude Code session file, and only those fields of them that are read. */
import { decodeOrNone, type TokenUsage, tokenUsage } from "@heddle/contracts"
import { Patch } from "@heddle/providers/claude/records"
import * as Option from "effect/Option"
import * as Schema from "effect/Schema"
import { Amount, AnyObject, Flag, lenient, orNull, typed, Words } from "../fields.ts"

const Text = typed("text", { text: Schema.String })

const Kind = Schema.Literal("text", "thinking", "image", "tool_use", "tool_result")

const Block = Schema.Union(
  Text,
  typed("thinking", { thinking: Schema.String }),
  typed("image", { source: Schema.Struct({ media_type: Schema.String, data: Schema.String }) }),
  typed("tool_use", { id: Schema.String, name: Schema.String, input: AnyObject }),
  typed("tool_result", {
    tool_use_id: Schema.String,
    content: lenient(Schema.Union(Schema.String, Schema.Array(orNull(Text)))),
    is_error: Flag,
  }),
  // A kind that is read, in a shape that cannot be. Unlike an unknown kind, that is a loss to report.
  Schema.transform(Schema.Struct({ type: Kind }), typed("unreadable", { kind: Kind }), {
    decode: ({ type }) => ({ type: "unreadable" as const, kind: type }),
    encode: ({ kind }) => ({ type: kind }),
  }),
  // A kind that no item can show, such as a document.
  Schema.transform(Schema.Struct({ type: Schema.String }), typed("other", { kind: Schema.String }), {
    decode: ({ type }) => ({ type: "other" as const, kind: type }),
    encode: ({ kind }) => ({ type: kind }),
  }),
)
export type Block = typeof Block.Type

const Content = Schema.Union(Schema.String, Schema.Array(orNull(Block)))

const Usage = Schema.Struct({
  input_tokens: Amount,
  output_tokens: Amount,
  cache_read_input_tokens: Amount,
  cache_creation_input_tokens: Amount,
  output_tokens_details: lenient(Schema.Struct({ thinking_tokens: Amount })),
})

export const tokensIn = (counts: typeof Usage.Type | null | undefined): TokenUsage =>
  tokenUsage({
    input: counts?.input_tokens,
    output: counts?.output_tokens,
    reasoning: counts?.output_tokens_details?.thinking_tokens,
    cacheRead: counts?.cache_read_input_tokens,
    cacheWrite: counts?.cache_creation_input_tokens,
  })

const ModelTotals = Schema.Struct({
  inputTokens: Amount,
  outputTokens: Amount,
  cacheReadInputTokens: Amount,
  cacheCreationInputTokens: Amount,
})

const spoken = {
  type: Words,
  uuid: Words,
  timestamp: Words,
  requestId: Words,
  message: lenient(Schema.Struct({ id: Words, model: Words, content: Content, usage: lenient(Usage) })),
}

/** What a subagent's call gave. `usage` is that of its last request alone. */
const Report = Schema.Struct({ agentId: Words, resolvedModel: Words, usage: lenient(Usage) })

const Line = Schema.Struct({
  ...spoken,
  subtype: Words,
  parentUuid: Words,
  logicalParentUuid: Words,
  sessionId: Words,
  /** These two name the session that a fork copied the line from. */
  requestSessionId: Words,
  forkedFrom: lenient(Schema.Struct({ sessionId: Words })),
  cwd: Words,
  isSidechain: Flag,
  isMeta: Flag,
  isCompactSummary: Flag,
  isApiErrorMessage: Flag,
  /** Of a `progress` line: a copy of a subagent's line, and the call that started the subagent. */
  data: lenient(typed("agent_progress", { message: Schema.Struct(spoken) })),
  parentToolUseID: Words,
  /** The prompt hands an accepted plan to a model whose context was cleared. */
  planContent: Words,
  costUSD: lenient(Schema.NonNegative),
  /** Of a `cost-state` line: the running totals by model, and the time at which they began. */
  modelUsage: lenient(Schema.Record({ key: Schema.String, value: ModelTotals })),
  startTime: lenient(Schema.Number),
  toolUseResult: lenient(Schema.Union(Patch, Report)),
  compactMetadata: lenient(Schema.Struct({ trigger: Words, preTokens: Amount, postTokens: Amount })),
  attachment: lenient(typed("queued_command", { prompt: Content, commandMode: Words })),
  customTitle: Words,
  aiTitle: Words,
  summary: Words,
  leafUuid: Words,
})
export type Line = typeof Line.Type

const decode = decodeOrNone(Line)
export const decodeLine = (value: unknown): Line => Option.getOrElse(decode(value), () => ({}))

export const blocksIn = (content: typeof Content.Type | undefined): ReadonlyArray<Block> =>
  typeof content === "string" ? [{ type: "text", text: content }] : (content ?? []).filter((block) => block !== null)

export const blocksOf = (line: Line): ReadonlyArray<Block> => blocksIn(line.message?.content)

export const textIn = (blocks: ReadonlyArray<Block>): string =>
  blocks.flatMap((block) => (block.type === "text" ? [block.text] : [])).join("\n")

export const reportIn = (line: Line | null): typeof Report.Type =>
  line?.toolUseResult && !("structuredPatch" in line.toolUseResult) ? line.toolUseResult : {}

export const isMessage = ({ type }: Line): boolean => type === "user" || type === "assistant"
export const isBoundary = ({ subtype }: Line): boolean => subtype === "compact_boundary"

/** Claude Code words its own errors and fillers as replies. */
export const isSynthetic = (line: Line): boolean => line.message?.model === "<synthetic>"
