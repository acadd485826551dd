import { type ContextPart, type TokenUsage, tokenUsage } from "@heddle/contracts"

/** The estimate, wherever no provider has counted. */
export const CHARACTERS_PER_TOKEN = 4

/** About what vendors charge for a full-size image. */
export const IMAGE_TOKENS = 1_500

/** About what an agent program sends before any message: its own prompt and its tools. */
export const AGENT_PROMPT_TOKENS = 10_000

const PREVIEW_LENGTH = 200

export const estimateTokens = (text: string): number => Math.ceil(text.length / CHARACTERS_PER_TOKEN)

export const contextPart = (
  kind: ContextPart["kind"],
  position: number | null,
  text: string,
  tokens = estimateTokens(text),
): ContextPart => ({ kind, position, tokens, preview: text.slice(0, PREVIEW_LENGTH) })

/** No count goes below zero. */
export const usageLess = (usage: TokenUsage, less: TokenUsage): TokenUsage =>
  tokenUsage({
    input: usage.input - less.input,
    output: usage.output - less.output,
    reasoning: usage.reasoning - less.reasoning,
    cacheRead: usage.cacheRead - less.cacheRead,
    cacheWrite: usage.cacheWrite - less.cacheWrite,
  })
