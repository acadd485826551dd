import { fileURLToPath } from "node:url"
import * as Options from "@effect/cli/Options"
import * as Effect from "effect/Effect"
import { dataFolderOf } from "../connection/dataFolder.ts"
import { command } from "../syntax/command.ts"
import { flag, integer, path, valued } from "../syntax/parameters.ts"
import { Terminal } from "../terminal/Terminal.ts"
import { backingOf, cluster, drain } from "./cluster.ts"
import { database, shared } from "./database.ts"
import { data } from "./shared.ts"

export const serve = command(
  {
    name: "serve",
    summary: "Serve the thread explorer, and the API over WebSocket and HTTP",
    notes: ["Clients need the token: HEDDLE_TOKEN, or else the one made in the data folder."],
  },
  {
    host: valued("host", "HOST", "The address to listen on (default: 127.0.0.1)").pipe(
      Options.withDefault("127.0.0.1"),
    ),
    port: integer("port", "The port, or 0 for a free one (default: 4380)", { min: 0, max: 65535 }).pipe(
      Options.withDefault(4380),
    ),
    link: flag("link", "Print the explorer's sign-in link, which holds the token, also into a pipe or a file"),
    noLink: flag("no-link", "Do not print that link, even on a terminal"),
    data,
    config: path("config", "FILE", "The configuration (default: config.json in the data folder)"),
    database,
    cluster,
    shared,
    drain,
  },
  (input) =>
    Effect.gen(function* () {
      const { trap, out } = yield* Terminal
      const stopped = yield* trap("SIGINT", "SIGTERM")
      // Not SIGTERM, which a service manager and a wrapper such as npx may each deliver.
      const again = yield* Effect.forkScoped(Effect.zipRight(stopped, Effect.flatten(trap("SIGINT"))))
      const backing = yield* backingOf(input, Effect.asVoid(again.await))
      const folder = dataFolderOf(input)
      const { configFileOf, loadConfig } = yield* Effect.promise(() => import("../../config/load.ts"))
      const config = yield* loadConfig({ file: input.config, data: folder })
      const configFile = configFileOf({ file: input.config, data: folder })
      const server = yield* Effect.promise(() => import("../../server/serve.ts"))
      // In the bundle, this URL is the launcher's: dist/heddle.js.
      const explorer = fileURLToPath(new URL("web", import.meta.url))
      const { host, port, link, noLink } = input
      // What goes into a pipe or a file is often kept as a log.
      const printsLink = !noLink && (link || out.device !== "pipe")
      const serving = server.serve({ data: folder, backing, config, configFile, host, port, explorer, printsLink })
      yield* Effect.raceFirst(serving, stopped)
    }),
)
