import type { JsonObject } from "@heddle/contracts"
import { isNullable, isObject, isRecord } from "effect/Predicate"
import * as Schema from "effect/Schema"
import type { AssistantPart } from "../../port.ts"

/*
 * Servers that imitate the Chat API add fields to a reply, and want them back in later requests:
 * `reasoning_content`, `extra_content` with Gemini's signature, a gateway's `reasoning_details`.
 * No list of them stays complete, so every field that is not part of the API itself is kept.
 */

const Fields = Schema.Record({ key: Schema.String, value: Schema.Unknown })

/** The `replay` of a part. It is stored, so a field never changes its meaning. */
const ChatReplay = Schema.Struct({
  /** On thinking: the field that its text came in. */
  field: Schema.optional(Schema.String),
  /** On one part of a reply: the message's other fields. */
  message: Schema.optional(Fields),
  /** On a call: its own. */
  call: Schema.optional(Fields),
})
export type ChatReplay = typeof ChatReplay.Type

const isChatReplay = Schema.is(ChatReplay)

export const chatReplayOf = ({ replay }: AssistantPart): ChatReplay => (isChatReplay(replay) ? replay : {})

/** These are read by name, or describe the stream and not the reply. */
const NOT_REPLAYED = new Set([
  ...["role", "content", "refusal", "reasoning", "reasoning_content", "tool_calls", "function_call"],
  ...["index", "id", "type", "function", "name"],
  ...["annotations", "audio", "images", "channel", "logprobs", "token_id", "token_ids"],
])

const isEmpty = (value: unknown): boolean =>
  isNullable(value) || value === "" || (isObject(value) && Object.keys(value).length === 0)

/** Text comes in pieces. Any other string, such as a format or a signature, comes whole and may be repeated. */
const IN_PIECES = /(^|_)(text|summary|thinking|reasoning|content)$/

/** Whether the next element of a list is more of the one before it. A signature or encrypted data ends a block. */
const continues = (before: unknown, next: unknown): boolean =>
  isRecord(before) &&
  isRecord(next) &&
  before.type === next.type &&
  before.index === next.index &&
  isEmpty(before.signature) &&
  isEmpty(before.data) &&
  Object.keys(before).some((key) => IN_PIECES.test(key))

const merge = (key: string, before: unknown, next: unknown): unknown => {
  if (isEmpty(next)) return before ?? next
  if (typeof before === "string" && typeof next === "string") return IN_PIECES.test(key) ? before + next : next
  if (Array.isArray(next)) {
    const earlier: ReadonlyArray<unknown> = Array.isArray(before) ? before : []
    const [first, ...rest] = next
    return continues(earlier.at(-1), first)
      ? [...earlier.slice(0, -1), merge(key, earlier.at(-1), first), ...rest]
      : [...earlier, ...next]
  }
  return isRecord(before) && isRecord(next) ? mergeFields(before, Object.entries(next)) : next
}

const mergeFields = (before: JsonObject, next: ReadonlyArray<readonly [string, unknown]>): JsonObject => ({
  ...before,
  ...Object.fromEntries(next.map(([key, value]) => [key, merge(key, before[key], value)])),
})

/** Adds what a delta has for replay to what the earlier ones had. With nothing to add, it gives the same object. */
export const withOwnFields = (before: JsonObject | undefined, delta: object): JsonObject | undefined => {
  const own = Object.entries(delta).filter(([key, value]) => !NOT_REPLAYED.has(key) && !isEmpty(value))
  return own.length === 0 ? before : mergeFields(before ?? {}, own)
}
