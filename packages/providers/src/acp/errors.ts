import {
  ContextWindowExceeded,
  type ProviderError,
  ProviderFailed,
  ProviderNotLoggedIn,
  ProviderRateLimited,
} from "@heddle/core"
import * as Effect from "effect/Effect"
import type { Rejected, RpcError } from "../peer.ts"
import { startFailure } from "../stdio.ts"
import type { Agent } from "./agent.ts"

export const AUTH_REQUIRED = -32000

// ACP has no code for a model's failure, so these read the words that model APIs use.
const NO_LOGIN =
  /\b401\b|unauthori[sz]ed|authentication|(invalid|incorrect|missing)\W.{0,12}api.?key|api.?key.(invalid|not valid|expired)/i
const LIMITED = /\b429\b|rate.?limit|usage limit|too many requests|quota/i
const TOO_LONG = /context.?(overflow|window|length)|prompt is too long|input token count.{0,20}exceeds/i

export const saidIn = ({ message, data }: RpcError): string =>
  data === undefined ? message : `${message} ${JSON.stringify(data)}`

/** Why a request was refused, and what to do about it. */
export const failureOf = ({ name, login }: Pick<Agent, "name" | "login">, error: RpcError): ProviderError => {
  const said = saidIn(error)
  const explain = (cause: string) => ({ message: `${name} ${cause} It said: ${said}` })
  if (error.code === AUTH_REQUIRED || NO_LOGIN.test(said)) {
    const how = login ?? "Log in with the agent's own program"
    return new ProviderNotLoggedIn(explain(`has no valid login. ${how.replace(/\.$/, "")}.`))
  }
  if (TOO_LONG.test(said)) {
    return new ContextWindowExceeded(
      explain("cannot fit the conversation in the model's window. Compact, or roll back."),
    )
  }
  if (error.code === 429 || LIMITED.test(said)) {
    return new ProviderRateLimited(explain("has reached a rate or usage limit. Wait, or choose another model."))
  }
  return new ProviderFailed(explain("failed. Try again."))
}

/** For the callers to whom one refusal is like another. */
export const orFailed = <A>(
  agent: Agent,
  effect: Effect.Effect<A, ProviderError | Rejected>,
): Effect.Effect<A, ProviderError> =>
  Effect.mapError(effect, (error) => (error._tag === "Rejected" ? failureOf(agent, error) : error))

export const spawnFailure = (command: string, cause: unknown): ProviderError =>
  startFailure(
    cause,
    `"${command}" is not a program that can be run. Install the agent`,
    `"${command}" could not be started`,
  )
