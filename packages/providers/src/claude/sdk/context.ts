import { setTimeout } from "node:timers/promises"
import type { Query, SDKControlGetContextUsageResponse } from "@anthropic-ai/claude-agent-sdk"
import { decodeOrNone, NativeContext } from "@heddle/contracts"
import * as Option from "effect/Option"

const DEADLINE_MS = 3000

const decodeContext = decodeOrNone(NativeContext)

/** The list of skills is a category of its own, and also one of the messages. */
const countedTwice = ({ categories, messageBreakdown }: SDKControlGetContextUsageResponse): number =>
  messageBreakdown?.attachmentsByType.some(({ name }) => name === "skill_listing")
    ? (categories.find(({ name }) => name === "Skills")?.tokens ?? 0)
    : 0

/**
 * Claude Code's own count, for which it calls no API. Without an answer in time, Heddle estimates the context.
 * `window` is the model's only before a session's first turn. Later it is the size that Claude Code compacts towards.
 */
export const contextOf = async (query: Query | undefined): Promise<NativeContext | undefined> => {
  const usage = await Promise.race([
    query?.getContextUsage({ detail: "summary" }).catch(() => undefined),
    setTimeout(DEADLINE_MS, undefined, { ref: false }),
  ])
  if (usage === undefined) return undefined
  // The total is the input of the last request. After a compaction there is none, and it is a sum of estimates.
  const used = usage.totalTokens + (usage.apiUsage ? usage.apiUsage.output_tokens : -countedTwice(usage))
  return Option.getOrUndefined(decodeContext({ used, window: usage.maxTokens }))
}
