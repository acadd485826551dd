import * as Effect from "effect/Effect"
import { unauthorized } from "./failure.ts"
import type { ModelError } from "./port.ts"

export type Env = Readonly<Record<string, string | undefined>>

export interface ConnectionOptions {
  /** Where variables are read. */
  readonly env: Env
  readonly baseUrl?: string | undefined
  readonly fetch?: typeof fetch | undefined
}

export interface KeyOptions {
  readonly apiKeyEnv?: string | undefined
  /** Takes the place of `apiKeyEnv`. A function is called for every request, so it can rotate keys. */
  readonly apiKey?: string | (() => Promise<string>) | undefined
}

/** A key or token. It is read anew for every request. */
export interface Credential {
  readonly missing: () => { readonly reason: string; readonly remedy: string } | null
  /** Null where none is needed, or the SDK finds its own. */
  readonly read: Effect.Effect<string | null, ModelError>
  /** What to do when the server refuses it. */
  readonly remedy: string
}

/** A blank variable counts as unset, and the newline that a file leaves on a key is no part of it. */
export const variable = (env: Env, name: string): string | null => env[name]?.trim() || null

export const noCredential = (remedy: string): Credential => ({
  missing: () => null,
  read: Effect.succeed(null),
  remedy,
})

const required = (name: string, value: () => string | null, remedy: string): Credential => {
  const missing: Credential["missing"] = () => {
    const found = value()
    if (found === null) return { reason: `${name} is not set.`, remedy }
    // An HTTP client would fail on it with an error that looks like the network's.
    return /^[ -~]+$/.test(found) ? null : { reason: `${name} holds a character that no key has.`, remedy }
  }
  const read = Effect.suspend(() => {
    const problem = missing()
    return problem === null ? Effect.succeed(value()) : Effect.fail(unauthorized(`${problem.reason} ${remedy}`))
  })
  return { missing, read, remedy }
}

export const fromVariable = (env: Env, name: string, what: string): Credential =>
  required(name, () => variable(env, name), `Set ${name} to a valid ${what}.`)

const givenKey = (key: string): Credential =>
  required("The apiKey", () => key.trim() || null, "Give the provider a valid apiKey.")

export const apiKeyOf = (options: KeyOptions & ConnectionOptions, defaultVariable: string): Credential => {
  const { apiKey } = options
  if (apiKey === undefined) return fromVariable(options.env, options.apiKeyEnv ?? defaultVariable, "API key")
  if (typeof apiKey === "string") return givenKey(apiKey)
  const remedy = "Check the provider's apiKey function."
  const call = Effect.tryPromise({
    try: () => apiKey(),
    catch: (cause) => unauthorized(`No key could be fetched (${String(cause)}). ${remedy}`),
  })
  return { missing: () => null, read: Effect.flatMap(call, (key) => givenKey(key).read), remedy }
}
