import type { ProviderStatus } from "@heddle/core"
import * as Effect from "effect/Effect"
import * as Record from "effect/Record"

type Environment = Readonly<Record<string, string>>

const KEY = "ANTHROPIC_API_KEY"

/** A person may log in or out while Heddle runs. Asking takes a start of Claude Code, about 0.2 s. */
const KNOWN_FOR = "1 minute"

const OWN_SERVERS = ["api.anthropic.com", "localhost", "127.0.0.1", "[::1]"]

/** A key beside the address of a gateway is that gateway's, and a login must not be sent there in its place. */
const isForGateway = ({ ANTHROPIC_BASE_URL: url }: Environment): boolean =>
  url !== undefined && URL.canParse(url) && !OWN_SERVERS.includes(new URL(url).hostname)

/**
 * Claude Code prefers the key to its login, and the key is billed by the token. But one that Heddle merely inherited may
 * be meant for the built-in agent. So Claude Code gets it only if it has no login, or if its config `names` the key.
 */
export const environmentKeepingLogin = (
  env: Environment,
  names: ReadonlyArray<string>,
  probeWith: (env: Environment) => Effect.Effect<ProviderStatus>,
): Effect.Effect<Effect.Effect<Environment>> =>
  Effect.gen(function* () {
    const keyless = (): Environment => Record.remove(env, KEY)
    const probe = Effect.suspend(() => probeWith(keyless()))
    const [status, forget] = yield* Effect.cachedInvalidateWithTTL(Effect.uninterruptible(probe), KNOWN_FOR)
    return Effect.gen(function* () {
      if (!env[KEY] || names.includes(KEY) || isForGateway(env)) return env
      const { available, version } = yield* status
      // Claude Code did not answer, so it may have a login.
      if (version === undefined) return yield* Effect.as(forget, keyless())
      return available ? keyless() : env
    })
  })
