import { addTokenUsage, type TokenUsage, tokenUsage } from "@heddle/contracts"
import type { Usage } from "../../domain/spend.ts"
import type { ImportedUsage, Importer } from "../../provider/importer.ts"
import { usageLess } from "../../provider/tokens.ts"

const PICO_PER_USD = 1e12

/** Counts each token once. `counted` is what earlier imports have counted under each key, since a run may have grown. */
export const makeLedger = (counted: ReadonlyMap<string, TokenUsage>) => {
  const reported = new Map<string, TokenUsage>()
  const under = (totals: ReadonlyMap<string, TokenUsage>, key: string) => totals.get(key) ?? tokenUsage({})
  return {
    /** Gives the part of the usage that is new, or null if it has all been counted. */
    add: (key: string, usage: TokenUsage): TokenUsage | null => {
      const fresh = usageLess(usage, usageLess(under(counted, key), under(reported, key)))
      reported.set(key, addTokenUsage(under(reported, key), usage))
      return fresh.total === 0 && under(counted, key).total > 0 ? null : fresh
    },
    totalOf: (key: string): TokenUsage =>
      addTokenUsage(under(counted, key), usageLess(under(reported, key), under(counted, key))),
  }
}

export type Ledger = ReturnType<typeof makeLedger>

/** Prices the part of a report that no earlier import has counted. The file's own figure goes before a list price. */
export const priced = (
  { model, usage: whole, isEstimate, costUsd }: ImportedUsage,
  usage: TokenUsage,
  price: Importer["price"],
): Usage => {
  const stated = (costUsd ?? Number.NaN) * PICO_PER_USD * (whole.total === 0 ? 1 : usage.total / whole.total)
  if (Number.isFinite(stated) && stated >= 0) {
    return { model, usage, costPicoUsd: String(BigInt(Math.round(stated))), estimated: false }
  }
  const listed = model === null ? null : price(model, usage)
  const costPicoUsd = listed === null ? null : String(listed)
  return isEstimate
    ? { model, usage: tokenUsage({}), costPicoUsd, estimated: true, estimatedTokens: usage.total }
    : { model, usage, costPicoUsd, estimated: listed !== null }
}
