import { ProviderFailed, promptBlocked, type RunResult } from "@heddle/core"
import * as Either from "effect/Either"
import type { Agent } from "./agent.ts"
import type { Ending } from "./exchange.ts"

/** By stop reason. */
export const LIMIT_NOTICES: ReadonlyMap<string, string> = new Map([
  ["max_tokens", "The reply was cut off at the model's output limit."],
  ["max_turn_requests", "The agent stopped at its limit of model requests in one turn."],
])

export const isBlocked = ({ answer }: Ending): boolean => Either.getOrUndefined(answer)?._blocked !== undefined

/** Whether a hook has blocked the prompt, and the session is as it was. */
export const leftNoTrace = ({ answer }: Ending): boolean => Either.getOrUndefined(answer)?._blocked?.isStored === false

/** Whether a hook has blocked the prompt, and the session will be as it was once it has been loaded again. */
export const needsLoad = ({ answer }: Ending): boolean => Either.getOrUndefined(answer)?._blocked?.endsAtLoad === true

/** `position` is kept only where the agent is known to have stored what the run shows. */
export const outcomeOf = (agent: Agent, ending: Ending, position: string): RunResult => {
  const { answer, cancelled, breach, incomplete, needsNewSession } = ending
  if (breach !== null) return { outcome: "failed", position: null, error: breach }
  if (Either.isLeft(answer)) {
    return cancelled
      ? { outcome: "interrupted", position: null }
      : { outcome: "failed", position: null, error: answer.left, ...(needsNewSession && { needsNewSession }) }
  }
  const { stopReason } = answer.right
  if (isBlocked(ending)) {
    const error = promptBlocked(`${agent.name} does not pass its reason on.`)
    return { outcome: "failed", position: leftNoTrace(ending) ? position : null, error }
  }
  if (stopReason === "refusal") {
    const message = `${agent.name} says that the model refused to go on. Roll back, or reword the message.`
    return { outcome: "failed", position: null, error: new ProviderFailed({ message }) }
  }
  // An agent that can reopen no session keeps nothing beyond its process.
  const stored = agent.reopensBy !== null && !incomplete
  return stopReason === "cancelled" || cancelled
    ? { outcome: "interrupted", position: stored && agent.keepsCancelledTurns ? position : null }
    : { outcome: "completed", position: stored ? position : null }
}
