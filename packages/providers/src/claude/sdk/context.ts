import { setTimeout } from "node:timers/promises"
import type { Query } from "@anthropic-ai/claude-agent-sdk"
import { decodeOrNone, NativeContext } from "@heddle/contracts"
import * as Option from "effect/Option"

const DEADLINE_MS = 3000

const decodeContext = decodeOrNone(NativeContext)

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
  // The total is the input of the last request.
  const used = usage.totalTokens + (usage.apiUsage?.output_tokens ?? 0)
  return Option.getOrUndefined(decodeContext({ used, window: usage.maxTokens }))
}
