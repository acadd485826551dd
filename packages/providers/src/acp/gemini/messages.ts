/** The messages in a session file. */
import * as Predicate from "effect/Predicate"
import * as Schema from "effect/Schema"
import type { Usage } from "../frames.ts"

export const Count = Schema.optionalWith(Schema.Number, { default: () => 0 })
export const Text = Schema.optional(Schema.String)
const Parts = Schema.Array(
  Schema.Struct({
    text: Text,
    functionResponse: Schema.optional(
      Schema.Struct({ id: Text, response: Schema.optional(Schema.Struct({ output: Text, error: Text })) }),
    ),
  }),
)
export const Call = Schema.Struct({
  id: Schema.String,
  name: Schema.String,
  args: Schema.Unknown,
  result: Schema.optionalWith(Parts, { nullable: true }),
})
export type Call = typeof Call.Type
export const Message = Schema.Struct({
  id: Schema.String,
  type: Schema.String,
  content: Schema.Union(Schema.String, Parts),
  model: Text,
  tokens: Schema.optionalWith(Schema.Struct({ input: Count, output: Count, cached: Count, thoughts: Count }), {
    nullable: true,
  }),
  toolCalls: Schema.optional(Schema.Array(Call)),
})
export type Message = typeof Message.Type
export const decodeMessage = Schema.decodeOption(Schema.parseJson(Message))

export const wordsOf = ({ content }: Message): string =>
  Predicate.isString(content) ? content : content.map(({ text }) => text ?? "").join("")

/** What it has the model answer to a summary. */
const SUMMARY_TAKEN = "Got it. Thanks for the additional context!"

/** Whether the message before this one is a summary. */
export const takesSummary = (message: Message): boolean =>
  message.type === "gemini" && message.tokens === undefined && wordsOf(message) === SUMMARY_TAKEN

export const isPrompt = (message: Message): boolean =>
  message.type === "user" && !/^($|<(session|hook)_context>)/.test(wordsOf(message))

export type Tokens = NonNullable<Message["tokens"]>

/** Its input holds the cached tokens, and neither its output nor its own total holds the thinking. */
export const usageOf = ({ input, output, cached, thoughts }: Tokens): Usage => ({
  totalTokens: input + output + thoughts,
  inputTokens: input,
  outputTokens: output,
  cachedReadTokens: cached,
  thoughtTokens: thoughts,
})
