import { makeCatalogue } from "@heddle/agent/pricing"
import type { Provider, ProviderStatus } from "@heddle/core"
import type { Config } from "../../../config/schema.ts"
import { dollars } from "../../render/threads.ts"
import { REQUESTS } from "./trial.ts"

/** In one request, most of them a system prompt and tools. An agent program has far more of both. */
const INPUT_TOKENS = { program: 20_000, builtIn: 3000 }
const OUTPUT_TOKENS = 200

interface Trial {
  readonly provider: Provider
  readonly status: ProviderStatus
  readonly config: Config
  readonly model: string | undefined
  readonly budgetUsd: number
}

/** What the check will send and cost, in sentences for the person who is asked. */
export const estimateOf = ({ provider, status, config, model, budgetUsd }: Trial): ReadonlyArray<string> => {
  const input = INPUT_TOKENS[provider.holdsProcess ? "program" : "builtIn"]
  const settings = config.providers?.[provider.instanceId]
  const overrides = settings !== undefined && "models" in settings ? settings.models : undefined
  const usage = {
    input,
    output: OUTPUT_TOKENS,
    cacheRead: 0,
    cacheWrite: 0,
    reasoning: 0,
    total: input + OUTPUT_TOKENS,
  }
  const costsOf = (id: string): ReadonlyArray<number> =>
    (["direct", "openai"] as const).flatMap((transport) => {
      const picoUsd = makeCatalogue({ transport, region: null }, overrides).costOf(
        { model: id, usage, cacheWrite1h: 0 },
        id,
      )
      return picoUsd === null ? [] : (Number(picoUsd) * REQUESTS) / 1e12
    })
  const costs = (model === undefined ? status.models.map(({ id }) => id) : [model]).flatMap(costsOf)
  const [least, most] = [dollars(Math.min(...costs)), dollars(Math.max(...costs))]
  const range = least === most ? `about ${most}` : `${least} to ${most}, depending on the model,`
  return [
    `This sends about ${REQUESTS} requests to ${provider.instanceId}, with about ${(input * REQUESTS).toLocaleString("en-US")} input tokens in all.`,
    ...(costs.length === 0 ? [] : [`At list prices that is ${range} before any saving from a cache.`]),
    provider.refuseBudget?.(model ?? null)
      ? "Heddle has no price for the model, so it cannot stop at a budget."
      : `It starts no further turn once ${dollars(budgetUsd)} are spent.`,
    ...(status.billing === undefined ? [] : [`It is billed to ${status.billing}.`]),
  ]
}
