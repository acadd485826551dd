import type { Charge } from "../api/port.ts"
import type { PinnedModel, Price } from "./model.ts"

const DECIMAL = /^(\d+)(?:\.(\d{1,6}))?$/

/** A millionth of a dollar per million tokens is one pico-dollar a token, so six decimals are exact. */
export const isExactRate = (usdPerMillion: number): boolean => DECIMAL.test(String(usdPerMillion))

/** Goes by the digits that were written. Multiplying the binary fraction would not give a whole number. */
const picoPerToken = (usdPerMillion: number): bigint => {
  const [, whole, fraction = ""] = DECIMAL.exec(String(usdPerMillion)) ?? []
  if (whole === undefined) throw new RangeError(`The price ${usdPerMillion} is negative or has more than six decimals.`)
  return BigInt(whole + fraction.padEnd(6, "0"))
}

/** In pico-dollars. Reasoning is part of the output, so it has no rate of its own. */
export const costAt = (price: Price, { usage, cacheWrite1h }: Charge): bigint => {
  const longWrites = Math.min(cacheWrite1h, usage.cacheWrite)
  const writeRate = price.cacheWrite ?? price.input
  return (
    BigInt(usage.input) * picoPerToken(price.input) +
    BigInt(usage.output) * picoPerToken(price.output) +
    BigInt(usage.cacheRead) * picoPerToken(price.cacheRead ?? price.input) +
    BigInt(usage.cacheWrite - longWrites) * picoPerToken(writeRate) +
    BigInt(longWrites) * picoPerToken(price.cacheWrite1h ?? writeRate)
  )
}

export const pinnedCost = (model: PinnedModel, charge: Charge, regional: boolean): bigint => {
  const { input, cacheRead, cacheWrite } = charge.usage
  const { tier } = model
  const price = tier !== undefined && input + cacheRead + cacheWrite > tier.above ? tier.price : model.price
  const cost = costAt(price, charge)
  // Every pinned rate with a surcharge is a multiple of ten pico-dollars, so nothing is rounded.
  return regional && model.regionalSurcharge ? (cost * 11n) / 10n : cost
}
