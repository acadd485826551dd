import { EngineConfig } from "@heddle/embed/config"
import * as Schema from "effect/Schema"
import { isCollectorUrl } from "../telemetry/collector.ts"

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

const CollectorUrl = Schema.String.pipe(
  Schema.filter(isCollectorUrl, { description: 'an http or https URL with no login, such as "http://localhost:4318"' }),
)

export const Config = Schema.Struct({
  /** For editors. Heddle does not read it. */
  $schema: Schema.optional(Schema.String),
  ...EngineConfig.fields,
  server: Schema.optional(
    Schema.Struct({
      allowedHosts: Schema.optional(Schema.Array(HostName)),
      allowedOrigins: Schema.optional(Schema.Array(Origin)),
      traces: Schema.optional(Schema.Struct({ endpoint: CollectorUrl })),
      logLevel: Schema.optional(Schema.Literal("debug", "info", "warn", "error")),
    }),
  ),
})
export type Config = typeof Config.Type
