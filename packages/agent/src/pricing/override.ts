import * as Schema from "effect/Schema"
import { isExactRate } from "./cost.ts"

const Tokens = Schema.Number.pipe(
  Schema.filter((count) => Number.isSafeInteger(count) && count > 0, {
    description: "a whole number of tokens above 0",
    jsonSchema: { type: "integer", minimum: 1 },
  }),
)

const Rate = Schema.Number.pipe(
  Schema.filter(isExactRate, {
    description: "US dollars per million tokens: 0 or more, with at most six decimals",
    jsonSchema: { minimum: 0 },
  }),
)

/** An entry under `models` in a provider's config. */
export const ModelOverride = Schema.Struct({
  name: Schema.optional(Schema.String),
  limit: Schema.optional(
    Schema.Struct({ context: Tokens, input: Schema.optional(Tokens), output: Schema.optional(Tokens) }),
  ),
  /** It is what the user pays, so no tier or surcharge is added to it. */
  price: Schema.optional(
    Schema.Struct({
      input: Rate,
      output: Rate,
      cacheRead: Schema.optional(Rate),
      cacheWrite: Schema.optional(Rate),
      cacheWrite1h: Schema.optional(Rate),
    }),
  ),
})
export type ModelOverride = typeof ModelOverride.Type
