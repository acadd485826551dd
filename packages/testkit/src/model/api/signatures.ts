import { createHash } from "node:crypto"
import { isRecord } from "effect/Predicate"
import type { Fault } from "../dialect.ts"
import { type ClaudeRequest, type ContentBlock, isThinking } from "./claudeRequest.ts"

// A signature holds all that is needed to check it, so any scripted server accepts another's.

/** JSON that ignores the order of keys and where the cache marks are. */
const canonical = (value: unknown): string =>
  JSON.stringify(value, (key, inner: unknown) => {
    if (key === "cache_control") return undefined
    return isRecord(inner) ? Object.fromEntries(Object.entries(inner).sort(([a], [b]) => (a < b ? -1 : 1))) : inner
  })

export const digest = (...values: ReadonlyArray<unknown>): string =>
  createHash("sha256").update(canonical(values)).digest("hex").slice(0, 16)

const NONE = "none"

const bindsThinking = (model: string): boolean => /claude-(fable-5-[1-9]|(opus|sonnet|haiku)-5-[5-9])/.test(model)

/** Where a thinking block stands: after what content, and after which other thinking block. */
export interface Place {
  readonly prefix: string
  readonly previous: string
}

const sealOf = (text: string, { prefix, previous }: Place): string => digest("thinking", text, prefix, previous)

/** A model that does not bind its thinking signs the text alone. */
export const signThinking = (model: string, text: string, at: Place): { signature: string; next: Place } => {
  const place = bindsThinking(model) ? at : { prefix: NONE, previous: NONE }
  const seal = sealOf(text, place)
  return { signature: `${place.prefix}.${place.previous}.${seal}`, next: { ...at, previous: seal } }
}

const readSignature = ({ signature, data }: ContentBlock) => {
  const [prefix = "", previous = "", ...seal] = (signature ?? data ?? "").split(".")
  return { prefix, previous, seal: seal.join(".") }
}

export interface ThinkingReview {
  readonly fault?: Fault
  /** The paths of the blocks that `drop_block` took out. */
  readonly dropped: ReadonlyArray<string>
  /** The place of the reply's own thinking. */
  readonly end: Place
}

/** Checks every thinking block against its signature, and on a model that binds, against all that came before its turn. */
export const reviewThinking = (request: ClaudeRequest): ThinkingReview => {
  const drops = request.thinking?.block_binding?.prefix_mismatch_behavior === "drop_block"
  const dropped: Array<string> = []
  const seen = new Set<string>()
  let content = digest(request.system, request.tools)
  let previous = NONE
  const review = (fault?: Fault): ThinkingReview => ({ fault, dropped, end: { prefix: content, previous } })

  for (const [turnAt, { role, blocks }] of request.turns.entries()) {
    const prefix = content
    for (const [blockAt, block] of blocks.entries()) {
      if (!isThinking(block)) {
        content = digest(content, role, block)
        continue
      }
      const path = `messages.${turnAt}.content.${blockAt}`
      const invalid = `${path}: Invalid \`${block.type === "thinking" ? "signature" : "data"}\` in \`${block.type}\` block`
      const signed = readSignature(block)
      if (signed.seal !== sealOf(block.thinking ?? "", signed)) {
        return review({ reason: "altered_thinking", message: invalid })
      }
      seen.add(signed.seal)
      if (signed.prefix === NONE || !bindsThinking(request.model)) continue

      // Leading thinking may be removed, so the first block needs no predecessor.
      const follows = previous === NONE || signed.previous === previous
      if (signed.prefix === prefix && follows) previous = signed.seal
      else if (signed.prefix === prefix && signed.previous !== NONE && !seen.has(signed.previous)) {
        return review({ reason: "thinking_gap", message: `${invalid}. The thinking block before it is missing.` })
      } else if (drops) dropped.push(path)
      else {
        const message = `${invalid}. The block is bound to a different conversation.`
        return review({ reason: "thinking_prefix_changed", message })
      }
    }
  }
  return review()
}

export const compactionBlock = (summary: string) => ({
  type: "compaction",
  content: summary,
  encrypted_content: null,
  signature: `${digest("summary", summary)}.${digest("seal", digest("summary", summary))}`,
})

/** The API's code for what was done to a compaction block, if anything was. */
export const compactionDamage = (block: ContentBlock): string | undefined => {
  const [summary = "", ...seal] = (block.signature ?? "").split(".")
  if (seal.join(".") !== digest("seal", summary)) return "compaction_signature_invalid"
  const intact = typeof block.content === "string" && canonical(block) === canonical(compactionBlock(block.content))
  return intact ? undefined : "compaction_content_mismatch"
}
