import { estimateTokens } from "@heddle/core"
import { isPrunable } from "../context/entries.ts"
import { opensTurn, partOf, prunedBeforeOf, type Row } from "../context/rows.ts"

const SPARED_TURNS = 2
const SPARED_TOKENS = 40_000
/** Pruning voids the prompt cache and earlier thinking, so it waits until it is worth that. */
const WORTHWHILE_TOKENS = 20_000

export interface Pruning {
  readonly prunedBefore: number
  readonly outputs: number
  readonly tokens: number
}

/** Which old tool output to drop from the model's context, if any. */
export const choosePruning = (rows: ReadonlyArray<Row>): Pruning | null => {
  const alreadyPruned = rows.reduce((before, row) => prunedBeforeOf(row) ?? before, 0)
  let turns = 0
  let seen = 0
  let pruning: Pruning | null = null

  for (const row of rows.toReversed()) {
    if (row.position < alreadyPruned) break
    if (opensTurn(row)) turns += 1
    if (turns < SPARED_TURNS || partOf(row) === null || !isPrunable(row.item)) continue

    const tokens = estimateTokens(row.item.output ?? "")
    seen += tokens
    if (seen <= SPARED_TOKENS) continue
    const soFar: Pruning = pruning ?? { prunedBefore: row.position + 1, outputs: 0, tokens: 0 }
    pruning = { ...soFar, outputs: soFar.outputs + 1, tokens: soFar.tokens + tokens }
  }
  return pruning !== null && pruning.tokens > WORTHWHILE_TOKENS ? pruning : null
}
