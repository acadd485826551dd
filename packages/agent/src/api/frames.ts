import * as Schema from "effect/Schema"

/** Servers differ on whether a field without a value is null or left out. */
export const maybe = <A>(schema: Schema.Schema<A>) => Schema.optional(Schema.NullOr(schema))
