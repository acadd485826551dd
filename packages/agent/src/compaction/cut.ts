import type { Entry } from "../context/entries.ts"
import { sum, tokensOf } from "../context/tokens.ts"
import type { Room } from "./overflow.ts"

const MAX_TAIL_TOKENS = 15_000

export const tailTokensOf = (room: Room | null): number => Math.min(MAX_TAIL_TOKENS, (room?.usable ?? Infinity) / 4)

/**
 * How many entries to summarise, so that the rest fit in `tailTokens`. It is at least `least`, and at
 * most `most`. An entry holds a call with its result, so no cut can part them.
 */
export const chooseCut = (
  entries: ReadonlyArray<Entry>,
  tailTokens: number,
  { least, most }: { readonly least: number; readonly most: number },
): number => {
  let cut = entries.length
  let tokens = 0
  for (const entry of entries.slice(least).toReversed()) {
    tokens += sum(entry.messages.map(tokensOf))
    if (tokens > tailTokens) break
    cut -= 1
  }
  return Math.min(cut, most)
}

/** A manual compaction keeps no more than the last turn, and not even that if it is the only one. */
export const manualBounds = (entries: ReadonlyArray<Entry>): { readonly least: number; readonly most: number } => {
  const lastTurn = entries.findLastIndex((entry) => entry.opensTurn)
  return { least: lastTurn > 0 ? lastTurn : entries.length, most: entries.length }
}
