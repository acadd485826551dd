import { inspect } from "node:util"
import { type ProviderError, ProviderFailed, ProviderNotLoggedIn, ProviderRateLimited } from "@heddle/core"
import * as Effect from "effect/Effect"
import * as Option from "effect/Option"
import * as Schema from "effect/Schema"

/** `fetch` keeps the reason for a failure in the cause. */
const describeError = ({ name, message, cause }: Error): string =>
  `${message || name}${cause instanceof Error ? ` (${cause.message})` : ""}`

/** Code may throw anything at all, even something that throws when it is read. */
export const describeThrown = (thrown: unknown): string => {
  try {
    if (typeof thrown === "string") return thrown
    return thrown instanceof Error ? describeError(thrown) : inspect(thrown)
  } catch {
    return "it threw a value that cannot be read."
  }
}

/** The vendors' SDKs put the HTTP status on their errors. Reading one may throw too. */
const refusalIn = Option.liftThrowable(
  Schema.decodeUnknownSync(Schema.Struct({ status: Schema.Number, resetsAt: Schema.Unknown })),
)

export const failureIn = (instanceId: string, method: string, thrown: unknown): ProviderError => {
  const message = `Provider "${instanceId}" failed in ${method}(): ${describeThrown(thrown)}`
  const { status, resetsAt } = Option.getOrUndefined(refusalIn(thrown)) ?? {}
  if (status === 429) return new ProviderRateLimited({ message, ...(resetsAt instanceof Date && { resetsAt }) })
  return status === 401 ? new ProviderNotLoggedIn({ message }) : new ProviderFailed({ message })
}

/** Calls an embedder's code, which may throw, reject, or return without a promise. */
export const attempt = <A>(
  instanceId: string,
  method: string,
  call: () => A | PromiseLike<A>,
): Effect.Effect<A, ProviderError> =>
  Effect.tryPromise({ try: async () => call(), catch: (thrown) => failureIn(instanceId, method, thrown) })
