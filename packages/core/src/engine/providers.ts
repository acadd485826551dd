import { InvalidRequest, type ModelSelection, type Output, type ProviderNotFound, suggestName } from "@heddle/contracts"
import * as Effect from "effect/Effect"
import type { Provider, ProviderStatus } from "../provider/port.ts"
import type { Settings } from "../Settings.ts"
import { rootMessage } from "../store/errors.ts"
import { Registry } from "./Registry.ts"
import { concealer } from "./runs/secrets.ts"

const requireEffort = (
  { instanceId, efforts }: Provider,
  { options }: ModelSelection,
): Effect.Effect<void, InvalidRequest> => {
  const effort = options?.effort
  if (effort === undefined || efforts === undefined || efforts.includes(effort)) return Effect.void
  const field = "modelSelection.options.effort"
  const message = `${field}: provider "${instanceId}" has no effort "${effort}". ${suggestName(effort, efforts)} For codex, acp and openai, the config's "efforts" adds levels.`
  return new InvalidRequest({ field, message })
}

export const requireProvider = (instanceId: string): Effect.Effect<Provider, ProviderNotFound, Registry> =>
  Effect.flatMap(Registry, (registry) => registry.get(instanceId))

/** For a selection that is being set. */
export const requireSelection = (
  selection: ModelSelection,
): Effect.Effect<void, ProviderNotFound | InvalidRequest, Registry> =>
  Effect.flatMap(requireProvider(selection.instanceId), (provider) => requireEffort(provider, selection))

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

export const listProviders: Effect.Effect<Output<"providers.list">, never, Registry | Settings> = Effect.gen(
  function* () {
    const registry = yield* Registry
    // One that was removed a moment ago is left out.
    const held = yield* Effect.allSuccesses((yield* registry.ids).map(registry.hold))
    const providers = yield* Effect.forEach(
      held,
      ({ instanceId, driver, capabilities, probe }) =>
        Effect.map(statusOf(probe), (status) => ({ instanceId, driver, capabilities, ...status })),
      { concurrency: 4 },
    )
    return (yield* concealer)({ providers })
  },
).pipe(Effect.scoped)
