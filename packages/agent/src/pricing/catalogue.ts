import { costAt, pinnedCost } from "./cost.ts"
import { findPinned, identityOf, isRegional, offeredOn } from "./names.ts"
import type { ModelOverride } from "./override.ts"
import type { Catalogue, Endpoint, Limit } from "./port.ts"

/** A pinned output limit holds under a configured window, unless it would leave no room for a prompt. */
const withPinnedOutput = (limit: Limit, pinned: Limit | undefined): Limit =>
  limit.output === undefined && pinned?.output !== undefined && pinned.output < limit.context
    ? { ...limit, output: pinned.output }
    : limit

export const makeCatalogue = (
  endpoint: Endpoint,
  overrides: Readonly<Record<string, ModelOverride>> = {},
): Catalogue => {
  const configured = new Map(Object.entries(overrides))

  /** The first of `names` that the config gives this setting for. */
  const configuredFor = <Key extends keyof ModelOverride>(key: Key, names: ReadonlyArray<string>) =>
    names.map((name) => configured.get(name)?.[key]).find((value) => value !== undefined)

  return {
    limitOf: (model) => {
      const pinned = findPinned(model)?.limit
      const limit = configuredFor("limit", [model, identityOf(model)])
      return limit === undefined ? (pinned ?? null) : withPinnedOutput(limit, pinned)
    },

    costOf: (charge, requested) => {
      const identity = identityOf(charge.model)
      const names = [...(identityOf(requested) === identity ? [requested] : []), charge.model, identity]
      const price = configuredFor("price", names)
      if (price !== undefined) return costAt(price, charge)
      const pinned = findPinned(charge.model)
      return pinned === undefined ? null : pinnedCost(pinned, charge, isRegional(endpoint, charge.model, requested))
    },

    models: [
      ...Array.from(configured, ([id, { name = findPinned(id)?.name }]) =>
        name === undefined ? { id } : { id, name },
      ),
      ...offeredOn(endpoint).filter(({ id }) => !configured.has(id)),
    ],
  }
}
