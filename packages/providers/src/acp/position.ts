import { createHash } from "node:crypto"
import * as Schema from "effect/Schema"

/** ACP has no positions in a session. This is what the driver must know to go on from its end. */
const Position = Schema.Struct({
  /** How many runs the session has had. */
  runs: Schema.Number,
  /** A digest of the folder that it belongs to. */
  folder: Schema.String,
  /** A digest of the instructions that the model holds. */
  instructions: Schema.String,
  /** Set if they are its system prompt, which no compaction takes away, and which cannot be changed. */
  inSystemPrompt: Schema.optional(Schema.Literal(true)),
  /** Set once the thread has said how far the agent is governed. */
  told: Schema.optional(Schema.Literal(true)),
  /** The last entry in the agent's own record of the session, where Heddle can read that. */
  tip: Schema.optional(Schema.String),
  /** What the agent chose when the session was new. It reopens one with the last choice instead. */
  defaults: Schema.Struct({ model: Schema.NullOr(Schema.String), effort: Schema.NullOr(Schema.String) }),
  /** The agent reports cost as a running total. */
  spentUsd: Schema.Number,
  contextTokens: Schema.Number,
})
export type Position = typeof Position.Type

export const encodePosition = Schema.encodeSync(Schema.parseJson(Position))
export const decodePosition = Schema.decodeOption(Schema.parseJson(Position))

export const digestOf = (text: string | null): string =>
  text === null ? "" : createHash("sha256").update(text).digest("base64url").slice(0, 16)
