import * as Schema from "effect/Schema"
import { Count, optional } from "./fields.ts"

/** `input` excludes both cache counts, `reasoning` is part of `output`, and `total` adds the other four. */
export const TokenUsage = Schema.Struct({
  input: Count,
  output: Count,
  reasoning: Count,
  cacheRead: Count,
  cacheWrite: Count,
  total: Count,
}).annotations({ identifier: "TokenUsage" })
export type TokenUsage = typeof TokenUsage.Type

/** What an agent program says of its own context, in tokens. */
export const NativeContext = Schema.Struct({
  /** What its session holds, with the agent's own prompt and tools. */
  used: optional(Count),
  window: optional(Count),
})
export type NativeContext = typeof NativeContext.Type

export type TokenCounts = { readonly [Bucket in Exclude<keyof TokenUsage, "total">]?: number | null | undefined }

const whole = (count: number | null | undefined): number =>
  typeof count === "number" && Number.isFinite(count) ? Math.max(0, Math.round(count)) : 0

/** Builds a usage from what a vendor reported. A missing count is zero. */
export const tokenUsage = (counts: TokenCounts): TokenUsage => {
  const input = whole(counts.input)
  const output = whole(counts.output)
  const cacheRead = whole(counts.cacheRead)
  const cacheWrite = whole(counts.cacheWrite)
  const total = input + output + cacheRead + cacheWrite
  return { input, output, reasoning: whole(counts.reasoning), cacheRead, cacheWrite, total }
}

export const addTokenUsage = (a: TokenUsage, b: TokenUsage): TokenUsage =>
  tokenUsage({
    input: a.input + b.input,
    output: a.output + b.output,
    reasoning: a.reasoning + b.reasoning,
    cacheRead: a.cacheRead + b.cacheRead,
    cacheWrite: a.cacheWrite + b.cacheWrite,
  })
