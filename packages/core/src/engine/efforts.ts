import { InvalidRequest, type ModelSelection, suggestName } from "@heddle/contracts"
import * as Effect from "effect/Effect"
import type { Provider } from "../provider/port.ts"

export const requireEffort = (
  { instanceId, efforts }: Provider,
  { options }: ModelSelection,
): Effect.Effect<void, InvalidRequest> => {
  const effort = options?.effort
  if (effort === undefined || efforts === undefined || efforts.includes(effort)) return Effect.void
  const field = "modelSelection.options.effort"
  const message = `${field}: provider "${instanceId}" has no effort "${effort}". ${suggestName(effort, efforts)} For codex, acp and openai, the config's "efforts" adds levels.`
  return new InvalidRequest({ field, message })
}
