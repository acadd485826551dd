import { type Output, ProviderNotFound } from "@heddle/contracts"
import * as Effect from "effect/Effect"
import type { Provider, ProviderStatus } from "../provider/port.ts"
import { rootMessage } from "../store/errors.ts"
import { Settings } from "./Settings.ts"

export const requireProvider = (instanceId: string): Effect.Effect<Provider, ProviderNotFound, Settings> =>
  Effect.flatMap(Settings, ({ providers }) => {
    const provider = providers.get(instanceId)
    if (provider !== undefined) return Effect.succeed(provider)
    const field = "modelSelection.instanceId"
    const message = `${field}: there is no provider "${instanceId}". Choose one of ${[...providers.keys()].join(", ")}, or add it to the config.`
    return new ProviderNotFound({ field, message })
  })

/** One driver's fault must not hide the other providers. */
const statusOf = (probe: Provider["probe"]): Effect.Effect<ProviderStatus> =>
  probe.pipe(
    Effect.tapDefect((cause) => Effect.logError("A provider's probe failed on a defect", cause)),
    Effect.catchAllDefect((defect) =>
      Effect.succeed({
        available: false,
        models: [],
        reason: `Its driver has a fault: ${rootMessage(defect)}.`,
        remedy: "See Heddle's log.",
      }),
    ),
  )

export const listProviders: Effect.Effect<Output<"providers.list">, never, Settings> = Effect.gen(function* () {
  const settings = yield* Settings
  const providers = yield* Effect.forEach(
    settings.providers.values(),
    ({ instanceId, driver, capabilities, probe }) =>
      Effect.map(statusOf(probe), (status) => ({ instanceId, driver, capabilities, ...status })),
    { concurrency: 4 },
  )
  return { providers }
})
