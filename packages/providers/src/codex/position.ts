import { createHash } from "node:crypto"
import * as Schema from "effect/Schema"

/** A cursor's position: the turn, and what the driver must know about the history up to there. */
const Position = Schema.Struct({
  turnId: Schema.String,
  /** Codex's running total. After a resume or fork it can repeat its last report, which is known by this. */
  totalTokens: Schema.Number,
  /** About how many tokens the next request will hold, for an estimate if it is cut off. */
  heldTokens: Schema.optional(Schema.Number),
  /** The digest of the instructions that the model was last given. */
  instructions: Schema.NullOr(Schema.String),
})
export type Position = typeof Position.Type

export const encodePosition = Schema.encodeSync(Schema.parseJson(Position))
export const decodePosition = Schema.decode(Schema.parseJson(Position))

/** Cursors are kept in events, which never hold what people wrote. */
export const digestOf = (instructions: string | null): string | null =>
  instructions === null ? null : createHash("sha256").update(instructions).digest("hex").slice(0, 16)
