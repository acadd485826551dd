import * as Schema from "effect/Schema"
import type { ModelCall, ModelMessage, WireRequest } from "../dialect.ts"
import { conversationOf } from "./speech.ts"
import { countTokens } from "./tokens.ts"

const Text = Schema.optional(Schema.String)
const Anything = Schema.optional(Schema.Unknown)

const ContentBlock = Schema.Struct(
  {
    type: Schema.String,
    text: Text,
    thinking: Text,
    signature: Text,
    data: Text,
    id: Text,
    name: Text,
    input: Anything,
    tool_use_id: Text,
    content: Schema.optional(Schema.Union(Schema.String, Schema.Array(Schema.Struct({ text: Text })))),
    cache_control: Anything,
  },
  Schema.Record({ key: Schema.String, value: Schema.Unknown }),
)
export type ContentBlock = typeof ContentBlock.Type
const Content = Schema.Union(Schema.String, Schema.Array(ContentBlock))

const Body = Schema.Struct({
  model: Text,
  max_tokens: Schema.Number,
  system: Schema.optional(Content),
  tools: Schema.optional(Schema.Array(Schema.Record({ key: Schema.String, value: Schema.Unknown }))),
  messages: Schema.Array(Schema.Struct({ role: Schema.Literal("user", "assistant"), content: Content })),
  thinking: Schema.optional(
    Schema.Struct({
      type: Schema.String,
      block_binding: Schema.optional(Schema.Struct({ prefix_mismatch_behavior: Text })),
    }),
  ),
  output_config: Schema.optional(Schema.Struct({ effort: Text })),
  compaction: Schema.optional(Schema.Struct({ type: Schema.Literal("summarize"), instructions: Text })),
  anthropic_version: Text,
  anthropic_beta: Schema.optional(Schema.Array(Schema.String)),
})
const decodeBody = Schema.decodeUnknownSync(Body)

export interface Turn {
  readonly role: "user" | "assistant"
  readonly blocks: ReadonlyArray<ContentBlock>
}

/** A request to the Messages API, whichever transport carried it. */
export interface ClaudeRequest extends Omit<typeof Body.Type, "model" | "system" | "messages" | "tools"> {
  readonly model: string
  readonly betas: ReadonlyArray<string>
  readonly system: ReadonlyArray<ContentBlock>
  readonly tools: NonNullable<typeof Body.Type.tools>
  readonly turns: ReadonlyArray<Turn>
}

const blocksOf = (content: typeof Content.Type = []): ReadonlyArray<ContentBlock> =>
  typeof content === "string" ? [{ type: "text", text: content }] : content

/** Vertex and Bedrock name the model in the path. */
const MODEL_IN_PATH = /\/models?\/(.+)(?::streamRawPredict|\/invoke-with-response-stream)$/

export const readRequest = ({ body, headers, path }: WireRequest): ClaudeRequest => {
  const { model, system, tools = [], messages, ...rest } = decodeBody(body)
  const header = String(headers["anthropic-beta"] ?? "")
  return {
    ...rest,
    model: model ?? decodeURIComponent(MODEL_IN_PATH.exec(path)?.[1] ?? ""),
    betas: rest.anthropic_beta ?? header.split(/,\s*/),
    system: blocksOf(system),
    tools,
    turns: messages.map(({ role, content }) => ({ role, blocks: blocksOf(content) })),
  }
}

export const allBlocks = ({ turns }: ClaudeRequest): ReadonlyArray<ContentBlock> =>
  turns.flatMap(({ blocks }) => blocks)

export const isThinking = ({ type }: ContentBlock): boolean => type === "thinking" || type === "redacted_thinking"

const contentText = ({ content = "" }: ContentBlock): string =>
  typeof content === "string" ? content : content.flatMap(({ text }) => text ?? []).join("\n")

const imageCount = (request: ClaudeRequest): number => allBlocks(request).filter(({ type }) => type === "image").length

const messagesOf = ({ role, blocks }: Turn): ReadonlyArray<ModelMessage> =>
  blocks.flatMap((block): ReadonlyArray<ModelMessage> => {
    if (block.type === "tool_result") return [{ role: "tool", text: contentText(block) }]
    if (block.type === "compaction") return [{ role, text: contentText(block) }]
    return block.text === undefined ? [] : [{ role, text: block.text }]
  })

export const callOf = (request: ClaudeRequest): ModelCall => ({
  ...conversationOf(request.turns.flatMap(messagesOf), request.tools.length > 0),
  ...(request.compaction && { kind: "compaction" }),
  model: request.model,
  system: request.system.map(({ text }) => text).join("\n"),
  imageCount: imageCount(request),
})

export const promptTokens = (request: ClaudeRequest): number => {
  const texts = [...request.system, ...allBlocks(request)].map((block) =>
    block.type === "tool_use"
      ? `${block.name}${JSON.stringify(block.input)}`
      : (block.text ?? block.thinking ?? contentText(block)),
  )
  return countTokens([...request.tools.map((tool) => JSON.stringify(tool)), ...texts], imageCount(request))
}
