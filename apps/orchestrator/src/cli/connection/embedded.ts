import { type EngineOptions, engineLayer, Heddle, type McpDefinition, type Observer, type Provider } from "@heddle/core"
import { exporter, importerOf, mcpServersOf, providersOf, recorderOf } from "@heddle/embed/config"
import * as Console from "effect/Console"
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import * as Logger from "effect/Logger"
import { loadConfig } from "../../config/load.ts"
import { ownSecrets } from "../../server/secrets.ts"
import { oneLine } from "../render/text.ts"

/** Standard output is the command's result, and whatever concerns the user reaches them as an error or an item. */
const engineLogs = Logger.replace(
  Logger.defaultLogger,
  process.env.HEDDLE_DEBUG ? Logger.withConsoleError(Logger.logfmtLogger) : Logger.none,
)

export const quietLogs = Layer.build(engineLogs)

export const configuredProviders = (data: string, file: string | undefined) =>
  quietLogs.pipe(Effect.zipRight(loadConfig({ file, data })), Effect.flatMap(providersOf))

export const configuredMcpServers = (data: string, file: string | undefined) =>
  Effect.map(loadConfig({ file, data }), (config) => mcpServersOf(config))

export const configuredRecorder = (data: string, file: string | undefined) =>
  Effect.map(loadConfig({ file, data }), ({ trajectory }) =>
    recorderOf(trajectory, (message) => Console.error(oneLine(message))),
  )

export const configuredImporter = (data: string, file: string | undefined) =>
  Effect.map(loadConfig({ file, data }), ({ providers }) => importerOf(providers))

export const configuredLimits = (data: string, file: string | undefined) =>
  Effect.map(loadConfig({ file, data }), ({ limits }) => limits)

/** Opens the store for the life of the scope. Queues stay as they are: a mere `list` must not start an agent. */
export const embeddedApi = (
  data: string,
  providers: ReadonlyArray<Provider>,
  mcpServers: ReadonlyArray<McpDefinition> = [],
  observer?: Observer,
  importer = importerOf(),
  limits?: EngineOptions["limits"],
) =>
  Layer.build(
    engineLayer({
      data,
      providers,
      observer,
      mcpServers,
      secrets: ownSecrets(data),
      exporter,
      importer,
      limits,
      resumeQueues: false,
    }).pipe(Layer.provideMerge(engineLogs)),
  ).pipe(Effect.map(Context.get(Heddle)))
