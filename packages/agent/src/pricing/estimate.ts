import type { Provider, ProviderSession, RunChannel, UsageReport } from "@heddle/core"
import * as Effect from "effect/Effect"
import type { Catalogue } from "./port.ts"

const withCost = (report: UsageReport, requested: string | null, catalogue: Catalogue): UsageReport => {
  const model = report.model ?? requested
  if (report.cost !== undefined || model === null) return report
  const picoUsd = catalogue.costOf({ model, usage: report.usage, cacheWrite1h: 0 }, requested ?? model)
  return picoUsd === null ? report : { ...report, cost: { picoUsd, estimated: true } }
}

/**
 * Gives a cost at list prices to each usage report that has none. It is an estimate, since the agent
 * may run on a subscription or at another service tier. Each report is priced as one request.
 */
export const withEstimatedCost = (provider: Provider, catalogue: Catalogue): Provider => ({
  ...provider,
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
