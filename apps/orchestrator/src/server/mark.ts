import { existsSync } from "node:fs"
import { resolve } from "node:path"
import { databaseFile } from "@heddle/core/ports"
import { writePostgresMark } from "@heddle/core/postgresMark"
import * as Effect from "effect/Effect"
import { withoutPassword } from "../config/databaseUrl.ts"

/**
 * Keeps later commands from a SQLite store in the data folder. Call it once the engine has opened on the database.
 * An old data folder that serves as the shared one is marked too: gc on its store would free what runners need.
 */
export const markServedWith = (data: string, url: string, sharedFolder?: string) =>
  Effect.gen(function* () {
    const database = withoutPassword(url)
    const shared = sharedFolder === undefined ? undefined : resolve(sharedFolder)
    if (shared !== undefined && existsSync(databaseFile(shared))) yield* writePostgresMark(shared, { database })
    yield* writePostgresMark(data, { database, shared })
  })
