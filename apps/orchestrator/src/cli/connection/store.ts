import * as Effect from "effect/Effect"
import { withoutPassword } from "../../config/databaseUrl.ts"
import { databaseUrlOf } from "../commands/database.ts"
import { NotOnPostgres } from "../errors.ts"
import { dataFolderOf } from "./dataFolder.ts"
import { unservedFolder } from "./exclusive.ts"

/** `--data` and `--database`, as they were given. */
export interface StoreLocation {
  readonly data: string | undefined
  readonly database: string | undefined
}

/** What the last server on the folder wrote of its database, if it had one. */
export const markIn = (data: string) =>
  Effect.flatMap(
    Effect.promise(() => import("@heddle/core/postgresMark")),
    ({ readPostgresMark }) => readPostgresMark(data),
  )

/** For work that PostgreSQL has its own tools for. */
export const requireSqlite = (location: StoreLocation, instead: string) =>
  Effect.gen(function* () {
    const url = (yield* databaseUrlOf(location)) ?? (yield* markIn(dataFolderOf(location)))?.database
    if (url === undefined) return
    return yield* new NotOnPostgres({
      message: `The store is ${withoutPassword(url)}, and this command is for SQLite. ${instead} See docs/operations.md.`,
    })
  })

/** The database if one is named, and otherwise the data folder. */
export const storeToRead = (location: StoreLocation) =>
  Effect.gen(function* () {
    const url = yield* databaseUrlOf(location)
    if (url === undefined) return dataFolderOf(location)
    const { postgresLayer } = yield* Effect.promise(() => import("@heddle/cluster/postgres/layer"))
    return postgresLayer({ url, role: "reader" })
  })

/** The same, for work that no server may run beside. */
export const storeToChange = (location: StoreLocation) =>
  Effect.gen(function* () {
    const url = yield* databaseUrlOf(location)
    if (url === undefined) return yield* unservedFolder(location)
    const { maintenanceLayer } = yield* Effect.promise(() => import("@heddle/cluster/postgres/layer"))
    return maintenanceLayer({ url, create: false })
  })
