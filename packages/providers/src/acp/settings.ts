import type { JsonObject } from "@heddle/contracts"
import { ModelNotUsable, type ProviderError, ProviderFailed, type SessionSettings } from "@heddle/core"
import * as Effect from "effect/Effect"
import type { Agent } from "./agent.ts"
import { orFailed } from "./errors.ts"
import { Offer } from "./frames.ts"
import { cannotKeep, restricts } from "./governance.ts"
import type { Opened } from "./history.ts"
import type { Position } from "./position.ts"

interface Selector {
  /** The request that chooses a value. */
  readonly choose: (value: string) => readonly [method: string, params: JsonObject]
  readonly current: string | null
  readonly choices: ReadonlyArray<{ readonly id: string; readonly name: string }>
}

const PLAN_MODES = ["plan", "read-only", "architect", "kiro_planner"]
/** The modes in which an agent acts without asking. */
const UNASKING_MODE = /^(yolo|autopilot|bypass.*|accept.?edits|auto.?edit|allow.?all|.*full.?access)$/i
/** Options that do the same while they are on. Kiro starts with the first on, and Copilot has the second. */
const UNASKING_OPTIONS = ["autopilot", "allow_all"]
const MAX_LISTED = 20

/** `name` is an option's category, or the id of one that has none. */
export const selectorIn = ({ configOptions = [], modes, models }: Offer, name: string): Selector => {
  const option = configOptions.find(({ category }) => category === name) ?? configOptions.find(({ id }) => id === name)
  if (option === undefined && name === "mode" && modes !== undefined) {
    const choose = (modeId: string) => ["session/set_mode", { modeId }] as const
    return { choose, current: modes.currentModeId, choices: modes.availableModes }
  }
  if (option === undefined && name === "model" && models !== undefined) {
    const choices = models.availableModels.map(({ modelId, name = modelId }) => ({ id: modelId, name }))
    return { choose: (modelId) => ["session/set_model", { modelId }], current: models.currentModelId, choices }
  }
  const choices = (option?.options ?? []).flatMap((entry) => ("value" in entry ? [entry] : entry.options))
  return {
    choose: (value) => ["session/set_config_option", { configId: option?.id, value }],
    current: typeof option?.currentValue === "string" ? option.currentValue : null,
    choices: choices.map(({ value, name = value }) => ({ id: value, name })),
  }
}

export const defaultsIn = (offer: Offer): Position["defaults"] => ({
  model: selectorIn(offer, "model").current,
  effort: selectorIn(offer, "thought_level").current,
})

const offers = ({ choices }: Selector, value: string | null): boolean => choices.some(({ id }) => id === value)

const whatItHas = ({ choices }: Selector): string => {
  if (choices.length === 0) return "It offers no choice, so name none."
  const listed = choices.slice(0, MAX_LISTED).map(({ id }) => id)
  return `Choose one of ${listed.join(", ")}${choices.length > MAX_LISTED ? ", …" : "."}`
}

/** Copilot's ids are URLs that end in such as `#plan`. */
const bare = (modeId: string): string => modeId.slice(modeId.lastIndexOf("#") + 1)

const modeNamed = ({ choices }: Selector, name: string): string | undefined =>
  choices.find(({ id }) => bare(id) === name)?.id

/** A reopened session may still be in plan mode. Heddle answers for the user, so the agent is to ask in every mode. */
const workingMode = (modes: Selector): string | null => {
  const working = modes.choices.map(({ id }) => id).filter((id) => !PLAN_MODES.includes(bare(id)))
  const asking = working.filter((id) => !UNASKING_MODE.test(bare(id)))
  return modeNamed(modes, "default") ?? asking.find((id) => id === modes.current) ?? asking[0] ?? working[0] ?? null
}

/** Sets the session's model, effort and mode, and gives the model's name if the agent tells it. */
export const applySettings = (
  agent: Agent,
  { sessionId, offer, position: { defaults } }: Opened,
  settings: SessionSettings,
): Effect.Effect<string | null, ProviderError> =>
  Effect.gen(function* () {
    const { model, effort, interactionMode } = settings
    let latest = offer
    /** Gives the value that is in force afterwards. The older methods answer with nothing, and are taken at their word. */
    const select = (name: string, value: string | null) =>
      Effect.gen(function* () {
        const selector = selectorIn(latest, name)
        if (value === null || value === selector.current || !offers(selector, value)) return selector.current
        const [method, params] = selector.choose(value)
        const answer = yield* orFailed(agent, agent.call(method, { sessionId, ...params }, Offer))
        latest = { ...latest, ...answer }
        return selectorIn(answer, name).current ?? value
      })

    const models = selectorIn(latest, "model")
    if (model !== null && !offers(models, model)) {
      return yield* new ModelNotUsable({ message: `${agent.name} has no model "${model}". ${whatItHas(models)}` })
    }
    const chosenModel = yield* select("model", model ?? defaults.model)

    const efforts = selectorIn(latest, "thought_level")
    if (effort !== null && !offers(efforts, effort)) {
      return yield* new ProviderFailed({ message: `${agent.name} has no effort "${effort}". ${whatItHas(efforts)}` })
    }
    yield* select("thought_level", effort ?? defaults.effort)

    const modes = selectorIn(latest, "mode")
    const planMode = PLAN_MODES.flatMap((name) => modeNamed(modes, name) ?? [])[0] ?? null
    if (interactionMode === "plan" && planMode === null) {
      const message = `${agent.name} has no plan mode, so it might change files. Set interactionMode to "default", or use another provider.`
      return yield* new ProviderFailed({ message })
    }
    const mode = yield* select("mode", interactionMode === "plan" ? planMode : workingMode(modes))
    if (mode !== null && UNASKING_MODE.test(bare(mode)) && restricts(settings)) {
      return yield* cannotKeep(agent.name, settings, `it stays in its mode "${bare(mode)}", where it does not ask`)
    }

    for (const option of UNASKING_OPTIONS) {
      const state = yield* Effect.catchTag(select(option, "off"), "ProviderFailed", () => Effect.succeed("on"))
      if (state === "on" && restricts(settings)) {
        return yield* cannotKeep(agent.name, settings, `its option "${option}" cannot be switched off`)
      }
    }
    return chosenModel
  })
