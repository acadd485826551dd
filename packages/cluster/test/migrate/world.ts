import { createHash } from "node:crypto"
import { cpSync, readdirSync, readFileSync, statSync } from "node:fs"
import { join } from "node:path"
import { scratchFolder } from "@heddle/testkit"
import Sqlite from "better-sqlite3"
import * as Effect from "effect/Effect"
import { migrations } from "../../../core/src/store/sqlite/migrations.ts"
import { fixtureOf, openAt } from "../../../core/test/compatibility/stores.ts"
import { type MigrateOptions, migrateStore } from "../../src/migrate/migrate.ts"
import { postgresLayer } from "../../src/postgres/layer.ts"
import { freshDatabase } from "../postgres/world.ts"

/** Each file's digest. SQLite makes its shared memory anew, and an empty write-ahead log, for any reader. */
export const digestsOf = (folder: string) =>
  Object.fromEntries(
    readdirSync(folder, { recursive: true, encoding: "utf8" }).flatMap((name) => {
      const path = join(folder, name)
      if (!statSync(path).isFile() || name === "heddle.db-shm") return []
      const bytes = readFileSync(path)
      if (name === "heddle.db-wal" && bytes.length === 0) return []
      return [[name, createHash("sha256").update(bytes).digest("hex")]]
    }),
  )

/** A copy of the newest recorded store, which has every type of event, and an empty database. */
export const prepare = Effect.gen(function* () {
  const data = yield* scratchFolder
  cpSync(join(fixtureOf(migrations.length), "data"), data, { recursive: true })
  const url = yield* freshDatabase
  const migrate = (options: Partial<MigrateOptions> = {}) =>
    migrateStore({ data, url, onProgress: () => Effect.void, ...options })
  const editSource = (text: string) => new Sqlite(join(data, "heddle.db")).exec(text).close()
  return { data, url, migrate, editSource }
})

export const openOn = (url: string, data: string) => openAt(data, postgresLayer({ url, role: "alone" }))
