import type { ModelSelection, ProviderNotFound, SessionFormat } from "@heddle/contracts"
import * as Effect from "effect/Effect"
import type { Settings } from "../../Settings.ts"
import { listProviders, requireProvider } from "../providers.ts"
import { Registry } from "../Registry.ts"

/** The instance that imported runs are recorded on. It need not be configured: one that is added later finds them. */
export interface Home {
  readonly instanceId: string
  readonly driver: string
}

const USUAL_HOMES: Record<SessionFormat, Home> = {
  claude: { instanceId: "claudeAgent", driver: "claude-agent" },
  codex: { instanceId: "codex", driver: "codex" },
  atif: { instanceId: "atif", driver: "atif" },
}

/** A configured instance of the format's driver, the preferred one if it is such. */
export const homeOf = (format: SessionFormat, preferredId: string | undefined): Effect.Effect<Home, never, Registry> =>
  Effect.gen(function* () {
    const usual = USUAL_HOMES[format]
    const ids = [preferredId ?? [], usual.instanceId, yield* (yield* Registry).ids].flat()
    const providers = yield* Effect.allSuccesses(ids.map(requireProvider))
    const { instanceId, driver } = providers.find((provider) => provider.driver === usual.driver) ?? usual
    return { instanceId, driver }
  })

export const selectionOn = ({ instanceId }: Home, model: string | null): ModelSelection => ({
  instanceId,
  ...(model && { model }),
})

/** Where a new thread goes on if the command does not say: at home, or else on the first provider that is ready. */
export const defaultSelection = (
  home: Home,
  model: string | null,
): Effect.Effect<ModelSelection, ProviderNotFound, Registry | Settings> =>
  Effect.gen(function* () {
    const [configured] = yield* Effect.allSuccesses([requireProvider(home.instanceId)])
    if (configured?.driver === home.driver) return selectionOn(home, model)
    const { providers } = yield* listProviders
    const ready = providers.find(({ available, driver }) => available && driver !== "echo")
    return { instanceId: (ready ?? (yield* requireProvider("echo"))).instanceId }
  })
