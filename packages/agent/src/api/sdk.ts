import { isRecord } from "effect/Predicate"
import { boundedFetch } from "./boundedFetch.ts"
import type { ConnectionOptions } from "./credentials.ts"

/** The longest that a timer can be set for. */
const NO_TIMEOUT_MS = 2 ** 31 - 1

/** The caller owns retries and deadlines. Left to itself, an SDK takes its log level from the process and prints prompts. */
export const sdkOptions = ({ fetch }: ConnectionOptions) =>
  ({ fetch: boundedFetch(fetch), maxRetries: 0, timeout: NO_TIMEOUT_MS, logLevel: "off" }) as const

/**
 * Both vendors' clients add the headers in the process's `*_CUSTOM_HEADERS` to every request, whatever
 * its host, and no option stops them. Those are meant for some other program, and often hold a key.
 */
export const withoutAmbientHeaders = <Client extends object>(client: Client): Client => {
  const options: unknown = Reflect.get(client, "_options")
  if (isRecord(options)) Reflect.deleteProperty(options, "defaultHeaders")
  return client
}

/** Names a server without any password or token that its URL holds. */
export const serverAt = (baseUrl: string): string =>
  URL.canParse(baseUrl) ? `The server at ${new URL(baseUrl).host}` : "The server at the provider's baseUrl"
