import { tokenUsage } from "@heddle/contracts"
import * as Schema from "effect/Schema"
import { maybe } from "../frames.ts"
import type { Charge } from "../port.ts"

const Count = maybe(Schema.Number)

const Counts = Schema.Struct({
  input_tokens: Count,
  output_tokens: Count,
  cache_read_input_tokens: Count,
  cache_creation_input_tokens: Count,
  cache_creation: maybe(Schema.Struct({ ephemeral_1h_input_tokens: Count })),
})
const Iteration = Schema.Struct({ ...Counts.fields, type: Schema.String, model: maybe(Schema.String) })

export const Usage = Schema.Struct({
  ...Counts.fields,
  output_tokens_details: maybe(Schema.Struct({ thinking_tokens: Count })),
  iterations: maybe(Schema.Array(Iteration)),
})
export type Usage = typeof Usage.Type

/** A later report holds running totals, and leaves out or nulls the ones that stand. */
export const updateUsage = (usage: Usage, later: Usage | null | undefined): Usage => ({
  ...usage,
  ...Object.fromEntries(Object.entries(later ?? {}).filter(([, value]) => value !== null)),
})

const chargeOf = (model: string, counts: typeof Counts.Type, reasoning: number | null | undefined): Charge => {
  const usage = tokenUsage({
    input: counts.input_tokens,
    output: counts.output_tokens,
    cacheRead: counts.cache_read_input_tokens,
    cacheWrite: counts.cache_creation_input_tokens,
    reasoning,
  })
  const cacheWrite1h = Math.min(usage.cacheWrite, counts.cache_creation?.ephemeral_1h_input_tokens ?? 0)
  return { model, usage, cacheWrite1h }
}

export interface Bill {
  readonly charges: ReadonlyArray<Charge>
  /** The charge for the reply itself. Only this one measures the context. */
  readonly reply: Charge | undefined
}

/** Where there are iterations they are the whole bill, and the top-level counts repeat some of them. */
export const billOf = (model: string, usage: Usage): Bill => {
  const iterations = usage.iterations?.length ? usage.iterations : [{ ...usage, type: "message", model }]
  const replyAt = iterations.findLastIndex(({ type }) => type === "message" || type === "fallback_message")
  const charges = iterations.map((iteration, at) =>
    chargeOf(iteration.model ?? model, iteration, at === replyAt ? usage.output_tokens_details?.thinking_tokens : 0),
  )
  return { charges, reply: charges[replyAt] }
}
