import * as Schema from "effect/Schema"
import { ProviderConfig } from "./drivers.ts"

const HostName = Schema.String.pipe(
  Schema.filter((host) => /^[^\s/:*@]+$|^\[[\da-f:.]+\]$/i.test(host) && URL.canParse(`http://${host}`), {
    description: 'a host name with no scheme, port or wildcard, such as "heddle.example.com"',
  }),
)

const Origin = Schema.String.pipe(
  Schema.filter((origin) => /^[a-z][a-z\d+.-]*:\/\/[^\s/*@?#]+\/?$/i.test(origin) && URL.canParse(origin), {
    description: 'an origin with no path or wildcard, such as "https://app.example.com"',
  }),
)

export const Config = Schema.Struct({
  providers: Schema.optional(Schema.Record({ key: Schema.String, value: ProviderConfig })),
  compaction: Schema.optional(
    Schema.Struct({ auto: Schema.optional(Schema.Boolean), prune: Schema.optional(Schema.Boolean) }),
  ),
  server: Schema.optional(
    Schema.Struct({
      allowedHosts: Schema.optional(Schema.Array(HostName)),
      allowedOrigins: Schema.optional(Schema.Array(Origin)),
      logLevel: Schema.optional(Schema.Literal("debug", "info", "warn", "error")),
    }),
  ),
})
export type Config = typeof Config.Type
