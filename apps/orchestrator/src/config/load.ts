import { dirname, join, resolve } from "node:path"
import { decodeStrictly, LIMITS, overLimit } from "@heddle/contracts"
import { anchorPath, anchorProvider, anchorServers } from "@heddle/embed/config"
import * as Data from "effect/Data"
import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import * as Record from "effect/Record"
import { readIfPresent, reasonOf } from "./files.ts"
import { decodeText, parseJson } from "./json.ts"
import { Config } from "./schema.ts"

export type { Config }

export class ConfigError extends Data.TaggedError("ConfigError")<{ readonly message: string }> {}

const parseConfig = (file: string, bytes: Uint8Array): Either.Either<Config, ConfigError> =>
  Either.gen(function* () {
    const invalid = (message: string, place = file) => new ConfigError({ message: `${place}: ${message}` })

    if (bytes.length > LIMITS.configBytes)
      return yield* Either.left(invalid(`The file is ${overLimit("configBytes")}.`))
    const text = decodeText(bytes)
    if (text === undefined) return yield* Either.left(invalid("This is not UTF-8 or UTF-16 text. Save it as UTF-8."))
    if (text.trim() === "") return yield* Either.left(invalid("The file is empty. Write {} in it for the defaults."))
    const json = yield* Either.mapLeft(parseJson(text), ({ line, column, message }) =>
      invalid(message, `${file}, line ${line}, column ${column}`),
    )
    const given = yield* Either.mapLeft(decodeStrictly(Config, json), ({ message }) => invalid(message))
    const config = {
      ...given,
      ...(given.mcpServers && { mcpServers: anchorServers(given.mcpServers, dirname(file)) }),
      ...(given.trajectory && { trajectory: { dir: anchorPath(given.trajectory.dir, dirname(file)) } }),
    }

    const { providers } = config
    if (providers === undefined) return config
    if (providers.echo !== undefined && providers.echo.driver !== "echo") {
      return yield* Either.left(invalid('"providers.echo" is built in. Give this instance another name.'))
    }
    return { ...config, providers: Record.map(providers, (settings) => anchorProvider(settings, dirname(file))) }
  })

interface Location {
  readonly file: string | undefined
  readonly data: string
}

export const configFileOf = ({ file, data }: Location): string => resolve(file ?? join(data, "config.json"))

/** Reads `file`, which must exist, or else `config.json` in the data folder, which need not. */
export const loadConfig = (options: Location): Effect.Effect<Config, ConfigError> =>
  Effect.gen(function* () {
    const file = configFileOf(options)
    const bytes = yield* Effect.tryPromise({
      try: () => readIfPresent(file),
      catch: (error) => new ConfigError({ message: `Cannot read the config file ${file}: ${reasonOf(error)}` }),
    })
    if (bytes !== undefined) return yield* parseConfig(file, bytes)
    if (options.file === undefined) return {}
    return yield* new ConfigError({ message: `There is no config file at ${file}. Check the path after --config.` })
  })
