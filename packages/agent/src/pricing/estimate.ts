import { addTokenUsage, type TokenUsage, tokenUsage } from "@heddle/contracts"
import { type Provider, type ProviderSession, type RunChannel, type UsageReport, unpricedMessage } from "@heddle/core"
import * as Effect from "effect/Effect"
import type { Catalogue } from "./port.ts"

/** Why a budget cannot be kept on the model, or null if it has a price. */
export const budgetRefusal = (catalogue: Catalogue, model: string, requested = model): string | null =>
  catalogue.costOf({ model, usage: tokenUsage({}), cacheWrite1h: 0 }, requested) === null
    ? unpricedMessage(model)
    : null

/** The list price of one request, or null if the model is not known or has none. */
export const listPrice = (catalogue: Catalogue, model: string | null, usage: TokenUsage): bigint | null =>
  model === null ? null : catalogue.costOf({ model, usage, cacheWrite1h: 0 }, model)

const withCost = (report: UsageReport, requested: string | null, catalogue: Catalogue): UsageReport => {
  const model = report.model ?? requested
  if (report.cost !== undefined || model === null) return report
  const usage = report.estimate ? addTokenUsage(report.usage, report.estimate) : report.usage
  const picoUsd = catalogue.costOf({ model, usage, cacheWrite1h: 0 }, requested ?? model)
  return picoUsd === null ? report : { ...report, cost: { picoUsd, estimated: true } }
}

/**
 * Gives a cost at list prices to each usage report that has none. It is an estimate, since the agent
 * may run on a subscription or at another service tier. Each report is priced as one request.
 */
export const withEstimatedCost = (provider: Provider, catalogue: Catalogue): Provider => ({
  ...provider,
  refuseBudget: (model) => (model === null ? null : budgetRefusal(catalogue, model)),
  costOf: (model, usage) => listPrice(catalogue, model, usage),
  open: (origin, settings) =>
    Effect.map(provider.open(origin, settings), (session): ProviderSession => {
      const priced = (run: RunChannel): RunChannel => ({
        ...run,
        usage: (report) => run.usage(withCost(report, settings.model, catalogue)),
      })
      return {
        ...session,
        turn: (prompt, run) => session.turn(prompt, priced(run)),
        compact: (instructions, run, strategy) => session.compact(instructions, priced(run), strategy),
      }
    }),
})
