import { addTokenUsage, type EventOf, type TokenUsage } from "@heddle/contracts"

/** Money is added up in whole pico-dollars, and becomes a number only to be shown. */
export interface Spend {
  readonly usage: TokenUsage | null
  /** Decimal digits, since the sum can pass what a number holds exactly. Null while nothing has a price. */
  readonly picoUsd: string | null
  readonly estimated: boolean
}

export type Usage = Omit<EventOf<"usage.recorded">["data"], "runId">

export const nothingSpent: Spend = { usage: null, picoUsd: null, estimated: false }

export const addSpend = (spend: Spend, { usage, costPicoUsd, estimated }: Usage): Spend => ({
  usage: spend.usage === null ? usage : addTokenUsage(spend.usage, usage),
  picoUsd: costPicoUsd === null ? spend.picoUsd : String(BigInt(spend.picoUsd ?? 0) + BigInt(costPicoUsd)),
  estimated: spend.estimated || estimated,
})

/** The tokens of a report that no cost covers. */
export const unpricedTokensIn = ({ usage, estimatedTokens = 0, costPicoUsd }: Usage): number =>
  costPicoUsd === null ? usage.total + estimatedTokens : 0

export const usdOf = (picoUsd: string | null): number | null => (picoUsd === null ? null : Number(picoUsd) / 1e12)

/** Nothing used costs nothing, but usage with no price is unpriced and never free. */
export const totalUsdOf = ({ usage, picoUsd }: Spend): number | null => (usage === null ? 0 : usdOf(picoUsd))
