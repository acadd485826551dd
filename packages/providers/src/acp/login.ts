import { type ProviderError, ProviderNotLoggedIn } from "@heddle/core"
import * as Effect from "effect/Effect"
import * as Schema from "effect/Schema"
import type { Agent } from "./agent.ts"
import { orFailed } from "./errors.ts"

/**
 * Logs in by the configured method if the agent refuses to open a session, and tries once more. Heddle never picks a
 * method itself: one may open a browser, or replace the login that the user has.
 */
export const withLogin = <A, E>(
  agent: Agent,
  methodId: string | undefined,
  opening: Effect.Effect<A, E | ProviderError>,
): Effect.Effect<A, E | ProviderError> =>
  Effect.catchIf(
    opening,
    (error) => error instanceof ProviderNotLoggedIn,
    (error) => {
      const { name, authMethods } = agent
      if (methodId !== undefined && authMethods.includes(methodId)) {
        return Effect.zipRight(orFailed(agent, agent.call("authenticate", { methodId }, Schema.Unknown)), opening)
      }
      const wrong = methodId === undefined ? "" : ` ${name} has no authMethod "${methodId}".`
      const choice = ` To have Heddle log in, set this provider's "authMethod" to one of ${authMethods.join(", ")}.`
      return new ProviderNotLoggedIn({ message: `${error.message}${wrong}${authMethods.length > 0 ? choice : ""}` })
    },
  )
