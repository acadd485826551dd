import type { Charge, TransportName } from "../api/port.ts"

/** In tokens. */
export interface Limit {
  readonly context: number
  readonly input?: number | undefined
  readonly output?: number | undefined
}

/** The prices and limits that hold for one provider instance: the pinned ones, under its own from the config. */
export interface Catalogue {
  readonly limitOf: (model: string) => Limit | null
  /**
   * In whole pico-dollars, or null if the model has no price. The model that served the charge sets the
   * price. `requested` may add what the response leaves out, such as a Bedrock id's region.
   */
  readonly costOf: (charge: Charge, requested: string) => bigint | null
  /** The models to offer: the configured ones first. */
  readonly models: ReadonlyArray<{ readonly id: string; readonly name?: string }>
}

export interface Endpoint {
  readonly transport: TransportName
  readonly region: string | null
}
