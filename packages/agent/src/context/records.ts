import { createHash } from "node:crypto"
import * as Schema from "effect/Schema"

/*
 * What the agent keeps in an item's `native` field. Together with the item's own text, it is all
 * that a request is built from. It is stored, so a field never changes its meaning.
 */

const Position = Schema.Int
const optional = Schema.optional

const Fields = Schema.Record({ key: Schema.String, value: Schema.Unknown })
const Keys = optional(Schema.Array(Schema.String))

/** One part of a reply. */
const PartRecord = Schema.Struct({
  /** The length of the history when the request was made. The parts of one reply share it. */
  reply: Position,
  index: Schema.Int,
  callId: optional(Schema.String),
  /** Who can read the part's id, signature and `replay`. A signature without one is Claude's. */
  issuer: optional(Schema.String),
  replay: optional(Fields),
  signature: optional(Schema.String),
  redacted: optional(Schema.String),
  /** Of the thinking as it was received. */
  seal: optional(Schema.String),
  /** Of what came before the messages when the thinking was made. */
  prefix: optional(Schema.String),
  /** On the last part of a reply. */
  contextTokens: optional(Schema.Int),
  model: optional(Schema.String),
  stop: optional(Schema.String),
})
export type PartRecord = typeof PartRecord.Type

const CompactionRecord = Schema.Struct({
  /** The summary stands for every row before this one. */
  keptFrom: Position,
  /** Images in the rows before this one are replaced by notes. */
  mediaBefore: Position,
  /** On a `handoff`, in place of a summary: what was kept of other providers' history. */
  transcript: optional(Schema.String),
  signed: optional(Schema.Struct({ transport: Schema.String, block: Fields })),
})
export type CompactionRecord = typeof CompactionRecord.Type

const PruneRecord = Schema.Struct({ prunedBefore: Position })

/** What is left out of requests because a server refused it. */
const Omission = Schema.Struct({
  /** By `imageKey`. */
  images: Keys,
  /** By the id of an entry's first item: a user's message, or the results of a reply's calls. */
  texts: Keys,
  /** The entries that go whole, by the id of their first item, and summaries by `summaryKey`. */
  entries: Keys,
  /** By `toolKey`: the tools that are offered with a plain schema, and those that are not offered. */
  schemas: Keys,
  tools: Keys,
  /** Nothing that the server signed or returned for replay in the rows before this one goes back. */
  replayBefore: optional(Position),
  /** No tool is offered. This holds for one request only, since a server may be restarted with tools turned on. */
  allTools: optional(Schema.Boolean),
})
export type Omission = typeof Omission.Type

const OmissionRecord = Schema.Struct({ refusedBy: Schema.String, ...Omission.fields })
export type OmissionRecord = typeof OmissionRecord.Type

/** The item only shows what a tool call did. The model has that from the call's output. */
const DisplayRecord = Schema.Struct({ displayOnly: Schema.Literal(true) })

const NativeRecord = Schema.Union(PartRecord, CompactionRecord, PruneRecord, OmissionRecord, DisplayRecord)
export type NativeRecord = typeof NativeRecord.Type

/** False for an item of another provider. */
export const isNativeRecord = Schema.is(NativeRecord)

export const digestOf = (value: unknown): string =>
  createHash("sha256").update(JSON.stringify(value)).digest("base64url").slice(0, 16)

export const sealOf = (text: string, { signature, redacted }: Pick<PartRecord, "signature" | "redacted">): string =>
  digestOf([text, signature ?? null, redacted ?? null])
