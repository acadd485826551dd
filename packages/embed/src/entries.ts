import { InvalidRequest, SENSITIVE } from "@heddle/contracts"
import type { Provider, ProviderSource } from "@heddle/core"
import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import * as Predicate from "effect/Predicate"
import * as Record from "effect/Record"
import * as Schema from "effect/Schema"
import { type ApiKey, ProviderConfig } from "./config/drivers.ts"
import { anchorProvider } from "./config/paths.ts"
import type { makeFactory } from "./config/providers.ts"
import { customProvider, isProviderDefinition, type ProviderDefinition } from "./custom/index.ts"
import { decodeOption } from "./options.ts"

type Keyed = { readonly driver: "openai" } | { readonly driver: "anthropic"; readonly transport?: "direct" | undefined }

type WithKey<Settings> = Settings extends Keyed ? Settings & { readonly apiKey?: ApiKey | null | undefined } : Settings

/** A driver's settings as in a config file, where `apiKey` may take the place of `apiKeyEnv`. */
export type DriverSettings = WithKey<ProviderConfig>

export type ProviderEntry = DriverSettings | ProviderDefinition

const Key = Schema.Unknown.pipe(
  Schema.filter(
    (key): key is ApiKey | undefined => key === undefined || typeof key === "string" || Predicate.isFunction(key),
    { description: "a string, or an async function that gives one", [SENSITIVE]: true },
  ),
)

const takesKey = (settings: ProviderConfig): boolean =>
  settings.driver === "openai" || (settings.driver === "anthropic" && (settings.transport ?? "direct") === "direct")

const withoutNulls = (value: unknown): unknown =>
  Predicate.isRecord(value) ? Record.map(Record.filter(value, Predicate.isNotNull), withoutNulls) : value

/** Decodes a value in its place among the options, so that a problem names the whole path. */
const decodeAt = <A, I>(instanceId: string, schema: Schema.Schema<A, I>, value: unknown) =>
  Either.map(
    decodeOption(Schema.Struct({ providers: Schema.Record({ key: Schema.String, value: schema }) }), {
      providers: { [instanceId]: value },
    }),
    () => Schema.decodeUnknownSync(schema)(value),
  )

const fromSettings = (instanceId: string, entry: unknown, make: ReturnType<typeof makeFactory>) =>
  Either.gen(function* () {
    const given = withoutNulls(entry)
    const key = Predicate.hasProperty(given, "apiKey") ? given.apiKey : undefined
    const rest = Predicate.isRecord(given) ? Record.remove(given, "apiKey") : given
    const settings = yield* decodeAt(instanceId, ProviderConfig, rest)
    const { apiKey } = yield* decodeAt(instanceId, Schema.Struct({ apiKey: Key }), { apiKey: key })
    if (apiKey !== undefined && !takesKey(settings)) {
      const field = `providers.${instanceId}.apiKey`
      const message = `Invalid "${field}": only "openai", and "anthropic" on the direct transport, take one. Remove it.`
      return yield* Either.left(new InvalidRequest({ field, message }))
    }
    return make(instanceId, anchorProvider(settings, process.cwd()), apiKey)
  })

const isProvider = (entry: unknown): entry is Provider =>
  Predicate.hasProperty(entry, "probe") && Effect.isEffect(entry.probe) && Predicate.hasProperty(entry, "open")

const isSource = (entry: unknown): entry is Exclude<ProviderSource, Provider> => Effect.isEffect(entry)

export const echoIsBuiltIn = (field: string): InvalidRequest =>
  new InvalidRequest({ field, message: `"echo" is built in, and cannot be replaced or removed. Use another name.` })

/** Checks one entry of `providers`, whichever kind it is. */
export const sourceOf = (
  instanceId: string,
  entry: unknown,
  make: ReturnType<typeof makeFactory>,
): Either.Either<ProviderSource, InvalidRequest> => {
  const field = `providers.${instanceId}`
  if (instanceId === "") {
    return Either.left(new InvalidRequest({ field: "providers", message: "A provider's name cannot be empty." }))
  }
  const isEcho = Predicate.hasProperty(entry, "driver") && entry.driver === "echo"
  if (instanceId === "echo" && !isEcho) return Either.left(echoIsBuiltIn(field))
  if (isProvider(entry)) return Either.right({ ...entry, instanceId })
  if (isSource(entry)) return Either.right(Effect.map(entry, (provider) => ({ ...provider, instanceId })))
  if (!isProviderDefinition(entry)) return fromSettings(instanceId, entry, make)
  return Either.try({
    try: () => customProvider(instanceId, entry),
    catch: (error) => new InvalidRequest({ field, message: error instanceof Error ? error.message : String(error) }),
  })
}
