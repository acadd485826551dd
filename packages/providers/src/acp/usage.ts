import { type TokenUsage, tokenUsage } from "@heddle/contracts"
import type { UsageReport } from "@heddle/core"
import type { Usage } from "./frames.ts"

/** Agents differ on whether the input holds the cached tokens and the output the thinking. The total tells. */
export const tokensIn = (usage: Usage): TokenUsage => {
  const { totalTokens, inputTokens, outputTokens } = usage
  const { thoughtTokens: reasoning = 0, cachedReadTokens: cacheRead = 0, cachedWriteTokens: cacheWrite = 0 } = usage
  const cached = cacheRead + cacheWrite
  const beyond = totalTokens - inputTokens - outputTokens
  const thinksApart = beyond === reasoning || beyond === reasoning + cached
  const output = outputTokens + (thinksApart ? reasoning : 0)
  return tokenUsage({ input: totalTokens - output - cached, output, reasoning, cacheRead, cacheWrite })
}

/** No growth is no cost, and not a cost of zero: an agent may say 0 for a model whose price it lacks. */
export const costBetween = (beforeUsd: number, afterUsd: number): Pick<UsageReport, "cost"> => {
  // A total that has fallen was started again.
  const picoUsd = BigInt(Math.round((afterUsd < beforeUsd ? afterUsd : afterUsd - beforeUsd) * 1e12))
  return picoUsd > 0n ? { cost: { picoUsd, estimated: true } } : {}
}
