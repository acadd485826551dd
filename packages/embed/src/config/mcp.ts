import { SENSITIVE } from "@heddle/contracts"
import type { McpDefinition } from "@heddle/core"
import { type Environment, OWN_VARIABLES } from "@heddle/providers/environment"
import * as Predicate from "effect/Predicate"
import * as Record from "effect/Record"
import * as Schema from "effect/Schema"
import { anchorPath } from "./command.ts"
import { isPath } from "./secretValues.ts"

const VARIABLE = /\$\{([A-Za-z_]\w*)\}/g
const SECRET_NAME = /key|token|secret|pass|auth|credential|cookie/i
/** Anything shorter would turn up in ordinary text. */
const SHORTEST_SECRET = 8
/** From this length a variable counts as a secret whatever it is called, as `DATABASE_URL` may be. */
const LONG_VALUE = 20

/** It becomes part of `mcp__<server>__<tool>`, and every agent program leaves such a name as it is. */
const isName = (name: string): boolean => name.length <= 32 && /^[A-Za-z\d]+([_-][A-Za-z\d]+)*$/.test(name)

const Value = Schema.String.pipe(
  Schema.filter((value) => !value.includes("\0") && !variablesIn(value).some((name) => OWN_VARIABLES.includes(name)), {
    description: `a text without a null character or one of Heddle's own secrets (${OWN_VARIABLES.join(", ")})`,
    [SENSITIVE]: true,
  }),
)

/** What stands in its place by mistake may be a secret, so it is not repeated. */
const anObject = <A, I>(schema: Schema.Schema<A, I>) =>
  Schema.Unknown.pipe(
    Schema.filter((value) => Predicate.isRecord(value), { description: "an object", [SENSITIVE]: true }),
    Schema.compose(schema, { strict: false }),
  )

const Values = Schema.optional(anObject(Schema.Record({ key: Schema.String, value: Value })))

const Url = Schema.String.pipe(
  Schema.filter((url) => /^https?:\/\/[^@/]*(\/|$)/i.test(url) && URL.canParse(url) && !url.includes("${"), {
    description: 'a URL with no user, password or variable. A secret goes in "headers"',
    [SENSITIVE]: true,
  }),
)

const Stdio = Schema.Struct({
  type: Schema.optional(Schema.Literal("stdio")),
  command: Schema.NonEmptyString,
  args: Schema.optional(Schema.Array(Schema.String)),
  env: Values,
})
const Http = Schema.Struct({ type: Schema.optional(Schema.Literal("http")), url: Url, headers: Values })
export type McpServerConfig = typeof Stdio.Type | typeof Http.Type

/** Decoded as one struct first, since a union without a tag would blame a field of the wrong member. */
const Server = anObject(
  Schema.partial(Schema.Struct({ ...Stdio.fields, ...Http.fields, type: Schema.Literal("stdio", "http") })),
).pipe(
  Schema.filter(Schema.is(Schema.Union(Stdio, Http), { onExcessProperty: "error" }), {
    description: 'either "command" with "args" and "env", or "url" with "headers"',
    [SENSITIVE]: true,
  }),
)

const badNames = (servers: unknown): ReadonlyArray<string> =>
  Object.keys(Predicate.isRecord(servers) ? servers : {}).filter((name) => !isName(name))

export const McpServersConfig = anObject(Schema.Record({ key: Schema.String, value: Server })).pipe(
  Schema.filter((servers) => badNames(servers).length === 0, {
    message: ({ actual }) =>
      `Expected names of up to 32 letters and digits, with single "-" or "_" between them. Rename ${JSON.stringify(badNames(actual)[0])}`,
    [SENSITIVE]: true,
  }),
)
export type McpServersConfig = Readonly<Record<string, McpServerConfig>>

export const anchorServers = (servers: McpServersConfig, folder: string): McpServersConfig =>
  Record.map(servers, (server) =>
    "command" in server ? { ...server, command: anchorPath(server.command, folder) } : server,
  )

const variablesIn = (text: string): ReadonlyArray<string> =>
  Array.from(text.matchAll(VARIABLE), ([, name = ""]) => name)

const define = (name: string, config: McpServerConfig, env: Environment): McpDefinition => {
  const given = ("command" in config ? config.env : config.headers) ?? {}
  const values = Record.map(given, (value) => value.replace(VARIABLE, (_, variable) => env[variable] ?? ""))
  const variables = Object.values(given).flatMap(variablesIn)
  const secrets = Object.entries(given).flatMap(([key, text]) =>
    [
      ...(SECRET_NAME.test(key) ? [(values[key] ?? "").replace(/^(Bearer|Basic) /i, "")] : []),
      ...variablesIn(text).flatMap((variable) => {
        const value = env[variable] ?? ""
        return SECRET_NAME.test(`${key} ${variable}`) || value.length >= LONG_VALUE ? [value] : []
      }),
    ].filter((value) => value.length >= SHORTEST_SECRET && !isPath(value)),
  )
  const unset = variables.find((variable) => !env[variable])
  return {
    server:
      "command" in config
        ? { name, transport: "stdio", command: config.command, args: config.args ?? [], env: values }
        : { name, transport: "http", url: config.url, headers: values },
    secrets,
    ...(unset !== undefined && {
      problem: `MCP server "${name}" needs the variable ${unset}. Set it where Heddle runs, and start Heddle again.`,
    }),
  }
}

/** A variable that is not set stops only the threads that name its server. */
export const mcpServersOf = (
  { mcpServers = {} }: { readonly mcpServers?: McpServersConfig | undefined },
  env: Environment = process.env,
): ReadonlyArray<McpDefinition> => Object.entries(mcpServers).map(([name, config]) => define(name, config, env))
