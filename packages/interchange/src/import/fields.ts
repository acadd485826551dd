import { createHash } from "node:crypto"
import * as Either from "effect/Either"
import * as Option from "effect/Option"
import { isRecord } from "effect/Predicate"
import * as Schema from "effect/Schema"

/** Null for a shape that another version, or somebody's tool, made up. */
export const orNull = <A, I>(schema: Schema.Schema<A, I>) =>
  Schema.NullOr(schema).annotations({ decodingFallback: () => Either.right(null) })

/** A field that a record can do without: missing or of another shape, it spoils nothing else. */
export const lenient = <A, I>(schema: Schema.Schema<A, I>) => Schema.optional(orNull(schema))

export const typed = <const Type extends string, Fields extends Schema.Struct.Fields>(type: Type, fields: Fields) =>
  Schema.Struct({ type: Schema.Literal(type), ...fields })

export const AnyObject = Schema.Record({ key: Schema.String, value: Schema.Unknown })
export const Words = lenient(Schema.String)
export const Flag = lenient(Schema.Boolean)
const Count = Schema.Union(Schema.NonNegativeInt, Schema.compose(Schema.NumberFromString, Schema.NonNegativeInt))
export const Amount = lenient(Count)

const decodeCount = Schema.decodeUnknownOption(Count)

const badCountsIn = (usage: unknown): ReadonlyArray<string> =>
  Object.entries(isRecord(usage) ? usage : {}).flatMap(([name, value]) =>
    name.endsWith("_tokens") && value !== null && Option.isNone(decodeCount(value)) ? [name] : [],
  )

/** Says what `Amount` passes over in the usage that lies at this path of a record. Null if every count can be read. */
export const countsFault = (record: unknown, ...path: ReadonlyArray<string>): string | null => {
  const usage = path.reduce((outer, key) => (isRecord(outer) ? outer[key] : undefined), record)
  const names = usage === undefined || usage === null || isRecord(usage) ? badCountsIn(usage) : path.slice(-1)
  return names.length === 0 ? null : `Its ${names.join(", ")} cannot be read as a count of tokens, and was not counted.`
}

export const timeOf = (text: string | null | undefined): string | null => {
  const time = Date.parse(text ?? "")
  return Number.isNaN(time) ? null : new Date(time).toISOString()
}

export const digest = (text: string): string => createHash("sha1").update(text).digest("base64")

const TITLE_LENGTH = 80

/** The first line of a prompt, for a session that has no name. */
export const titleFrom = (text: string): string | null => {
  const letters = [...(/\S.*/.exec(text)?.[0] ?? "").slice(0, 4 * TITLE_LENGTH).trimEnd()]
  return (letters.length > TITLE_LENGTH ? `${letters.slice(0, TITLE_LENGTH - 1).join("")}…` : letters.join("")) || null
}
