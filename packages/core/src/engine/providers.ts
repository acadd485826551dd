import { type Output, ProviderNotFound } from "@heddle/contracts"
import * as Effect from "effect/Effect"
import type { Provider } from "../provider/port.ts"
import { Settings } from "./Settings.ts"

export const requireProvider = (instanceId: string): Effect.Effect<Provider, ProviderNotFound, Settings> =>
  Effect.flatMap(Settings, ({ providers }) => {
    const provider = providers.get(instanceId)
    if (provider !== undefined) return Effect.succeed(provider)
    const field = "modelSelection.instanceId"
    const message = `${field}: there is no provider "${instanceId}". Choose one of ${[...providers.keys()].join(", ")}, or add it to the config.`
    return new ProviderNotFound({ field, message })
  })

export const listProviders: Effect.Effect<Output<"providers.list">, never, Settings> = Effect.gen(function* () {
  const settings = yield* Settings
  const providers = yield* Effect.forEach(
    settings.providers.values(),
    ({ instanceId, driver, capabilities, probe }) =>
      Effect.map(probe, (status) => ({ instanceId, driver, capabilities, ...status })),
    { concurrency: 4 },
  )
  return { providers }
})
