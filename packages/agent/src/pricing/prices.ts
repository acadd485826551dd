import type { Charge } from "../api/port.ts"
import { makeCatalogue } from "./catalogue.ts"
import type { ModelOverride } from "./override.ts"

/** Anthropic's list prices under those of the config, for an agent program that also has prices of its own. */
export const anthropicPrices = (overrides: Readonly<Record<string, ModelOverride>> = {}) => {
  const catalogue = makeCatalogue({ transport: "direct", region: null }, overrides)
  return {
    costOf: (charge: Charge): bigint | null => catalogue.costOf(charge, charge.model),
    isSet: (model: string): boolean => overrides[model]?.price !== undefined,
  }
}
