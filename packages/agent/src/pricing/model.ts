import type { Limit } from "./port.ts"

/** In US dollars per million tokens. A cache rate that is left out is that of the plainer bucket. */
export interface Price {
  readonly input: number
  readonly output: number
  readonly cacheRead?: number | undefined
  readonly cacheWrite?: number | undefined
  readonly cacheWrite1h?: number | undefined
}

/** A row of the pinned table. */
export interface PinnedModel {
  /** As its vendor's own API names it. */
  readonly id: string
  /** Set for the models that are offered. The others are only priced. */
  readonly name?: string
  readonly aliases?: ReadonlyArray<string>
  readonly limit: Limit
  readonly price: Price
  /** The price of the whole charge once its prompt, cache included, has more than `above` tokens. */
  readonly tier?: { readonly above: number; readonly price: Price }
  /** It costs 10% more at the Vertex and Bedrock endpoints that are not global. */
  readonly regionalSurcharge?: true
}
