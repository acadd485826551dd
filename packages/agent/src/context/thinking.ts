import { CLAUDE } from "../api/issuer.ts"
import type { ModelFeatures, RedactedThinkingPart, ThinkingPart } from "../api/port.ts"
import { remembered } from "../remembered.ts"
import { sealOf } from "./records.ts"
import { partOf, type Row } from "./rows.ts"

interface SignedThinking {
  readonly reply: number
  readonly issuer: string
  readonly part: ThinkingPart | RedactedThinkingPart
  readonly prefix: string | undefined
  readonly altered: boolean
}

const rememberedSeal = remembered<string>()

/** Null for anything but thinking that its vendor signed, and that arrived whole. */
export const signedThinkingOf = (row: Row): SignedThinking | null => {
  const record = partOf(row)
  const { item } = row
  if (item.type !== "reasoning" || item.status !== "completed" || record?.seal === undefined) return null
  const { reply, prefix, seal, signature = null, redacted, issuer = CLAUDE } = record
  return {
    reply,
    issuer,
    prefix,
    part:
      redacted === undefined
        ? { type: "thinking", text: item.text, signature }
        : { type: "redacted_thinking", data: redacted },
    altered: seal !== rememberedSeal(row, [], () => sealOf(item.text, record)),
  }
}

/**
 * The newest reply whose thinking cannot be sent. It is left out along with all older thinking, since
 * the API accepts a missing start but no gap. Thinking is void once the history before it was edited.
 */
export const lastVoidReply = (
  rows: ReadonlyArray<Row>,
  lastEdit: number,
  prefix: string,
  features: ModelFeatures,
): number => {
  let last = lastEdit
  for (const thinking of rows.map(signedThinkingOf)) {
    if (thinking?.issuer !== features.issuer) continue
    const isVoid = thinking.altered || (features.bindsThinking && thinking.prefix !== prefix)
    if (isVoid) last = Math.max(last, thinking.reply)
  }
  return last
}

/** The tool loop in progress needs its thinking exactly as it was, so there it cannot just be left out. */
export const alteredInToolLoop = (rows: ReadonlyArray<Row>): Row | undefined =>
  rows
    .slice(rows.findLastIndex(({ item }) => item.type === "user_message") + 1)
    .find((row) => signedThinkingOf(row)?.altered === true)
