import * as Effect from "effect/Effect"
import { findServer } from "../../server/discovery.ts"
import { ServerRunning } from "../errors.ts"
import type { Location } from "./Backend.ts"
import { dataFolderOf } from "./dataFolder.ts"

/** The data folder, for work that cannot go through a server. */
export const unservedFolder = (location: Pick<Location, "data">) =>
  Effect.gen(function* () {
    const folder = dataFolderOf(location)
    const server = yield* findServer(folder)
    if (server === null) return folder
    return yield* new ServerRunning({ message: `The server at ${server.url} is using ${folder}. Stop it first.` })
  })
