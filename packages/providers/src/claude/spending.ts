import { addTokenUsage, type TokenUsage, tokenUsage } from "@heddle/contracts"
import { type UsageReport, usageLess } from "@heddle/core"
import type { Inbound } from "./frames.ts"
import type { RequestUsage } from "./messages.ts"

export interface Charge {
  readonly model: string
  readonly usage: TokenUsage
  /** The part of `usage.cacheWrite` that is kept for an hour. */
  readonly cacheWrite1h: number
}

/** Claude Code gives a cost only when a turn ends, so a budget is kept by Heddle's own prices until then. */
export interface Prices {
  /** In pico-dollars, or null for a model with no price. */
  readonly costOf: (charge: Charge) => bigint | null
  /** Whether the user has set the model's price, which then also replaces Claude Code's. */
  readonly isSet: (model: string) => boolean
}

export const noPrices: Prices = { costOf: () => null, isSet: () => false }

const NOTHING = tokenUsage({})

export const tokensIn = (counts: RequestUsage | null | undefined): TokenUsage =>
  tokenUsage({
    input: counts?.input_tokens,
    output: counts?.output_tokens,
    cacheRead: counts?.cache_read_input_tokens,
    cacheWrite: counts?.cache_creation_input_tokens,
  })

interface Request {
  readonly id?: string | null | undefined
  readonly model: string
  readonly usage?: RequestUsage | null | undefined
}

/** Counts a turn's requests as they are made. Each may be heard of several times, with counts that only grow. */
export class Spending {
  readonly #prices: Prices
  readonly #counted = new Map<string, TokenUsage>()
  readonly #unreported: Array<UsageReport> = []
  #streaming: Request | null = null
  #reported = { usage: NOTHING, picoUsd: 0n }

  constructor(prices: Prices) {
    this.#prices = prices
  }

  /** Gives true if the frame may have added to what is unreported, or shows that the turn goes on. */
  hear(frame: Inbound): boolean {
    if (frame.type === "subagent_request") this.#count(frame.message, false)
    else if (frame.type === "assistant" && frame.message.id !== this.#streaming?.id) {
      this.#count(frame.message, !frame.parent_tool_use_id && frame.message.stop_reason === "end_turn")
    } else if (frame.type === "stream_event" && frame.event.type === "message_start") {
      this.#streaming = frame.event.message ?? null
    } else if (frame.type === "stream_event" && frame.event.type === "message_delta" && this.#streaming !== null) {
      const { usage, delta } = frame.event
      this.#count(this.#streaming, delta.stop_reason === "end_turn", usage)
    } else if (frame.type !== "user") return false
    return this.#unreported.length > 0
  }

  /** The requests since the last call. */
  take(): ReadonlyArray<UsageReport> {
    const reports = this.#unreported.splice(0)
    for (const { usage, cost } of reports) {
      const before = this.#reported
      this.#reported = { usage: addTokenUsage(before.usage, usage), picoUsd: before.picoUsd + (cost?.picoUsd ?? 0n) }
    }
    return reports
  }

  /** What Claude Code's own account of the turn, by model, adds to the reports that were taken. */
  restOf(account: ReadonlyArray<UsageReport>): ReadonlyArray<UsageReport> {
    const last = account.at(-1)
    if (last === undefined || this.#reported.usage.total === 0)
      return account.map((part) => ({ ...part, isLast: true }))
    // The requests were reported under their own models. What is left is small, and goes to the one that answered.
    const usage = usageLess(account.map((part) => part.usage).reduce(addTokenUsage), this.#reported.usage)
    const picoUsd = account.reduce((sum, { cost }) => sum + (cost?.picoUsd ?? 0n), -this.#reported.picoUsd)
    if (usage.total + usage.reasoning === 0 && picoUsd <= 0n) return []
    const priced = account.every(({ cost }) => cost) && {
      cost: { picoUsd: picoUsd > 0n ? picoUsd : 0n, estimated: true },
    }
    return [{ model: last.model, usage, ...priced, isLast: true }]
  }

  #count({ id, model, usage: first }: Request, isLast: boolean, final?: RequestUsage | null): void {
    if (!id) return
    const before = this.#counted.get(id)
    const all = addTokenUsage(tokensIn(first), usageLess(tokensIn(final), tokensIn(first)))
    const usage = usageLess(all, before ?? NOTHING)
    if (usage.total === 0) return
    this.#counted.set(id, addTokenUsage(before ?? NOTHING, usage))
    const cacheWrite1h = Math.min(first?.cache_creation?.ephemeral_1h_input_tokens ?? 0, usage.cacheWrite)
    const picoUsd = this.#prices.costOf({ model, usage, cacheWrite1h })
    this.#unreported.push({ model, usage, isLast, ...(picoUsd !== null && { cost: { picoUsd, estimated: true } }) })
  }
}

/** A name such as `opus` stands for a model that only Claude Code knows. */
const ALIAS = /^(default|best|fable|mythos|opus|opusplan|sonnet|haiku)$/

/** The model as its price is looked up, or null if that is known only in a turn. */
export const namedModel = (model: string | null): string | null => {
  const name = model?.replace(/\[1m\]$/, "") ?? null
  return name === null || ALIAS.test(name) ? null : name
}
