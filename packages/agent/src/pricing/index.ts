export { makeCatalogue } from "./catalogue.ts"
export { withEstimatedCost } from "./estimate.ts"
export { ModelOverride } from "./override.ts"
export type { Catalogue, Endpoint, Limit } from "./port.ts"
