import { resolve } from "node:path"
import type { Progress } from "@heddle/cluster/migrate/migrate"
import * as Effect from "effect/Effect"
import { passwordsIn, withoutPassword } from "../../config/databaseUrl.ts"
import { unservedFolder } from "../connection/exclusive.ts"
import { renderMigrated, renderStep, STEP_NAMES } from "../render/migration.ts"
import { command } from "../syntax/command.ts"
import { path, valued } from "../syntax/parameters.ts"
import { CLEAR_LINE, type Output, print, printJson, Terminal } from "../terminal/Terminal.ts"
import { checkedUrl } from "./database.ts"
import { data, json, suggestion } from "./shared.ts"

/** A bar on a screen, and otherwise a line for each step. */
const progressOn = (err: Output) =>
  Effect.gen(function* () {
    const isScreen = err.device === "screen"
    if (isScreen) yield* Effect.addFinalizer(() => err.write(CLEAR_LINE))
    let shown = ""
    return (progress: Progress) =>
      Effect.suspend(() => {
        const next = isScreen ? CLEAR_LINE + renderStep(progress, err.look) : `${STEP_NAMES[progress.step]}…\n`
        if (next === shown) return Effect.void
        shown = next
        return err.write(next)
      })
  })

export const migrate = command(
  {
    name: "migrate",
    summary: "Copy the SQLite store to an empty PostgreSQL database, and verify it there",
    notes: [
      "The server must not be running. The source stays as it is.",
      "The target gets all of it or nothing. PGPASSWORD keeps the password off the command line.",
    ],
  },
  {
    to: valued("to", "URL", "The database, postgres://…"),
    shared: path("shared", "DIR", "Copy the snapshots and private folders to this folder"),
    json,
    data,
  },
  (input) =>
    Effect.gen(function* () {
      const url = yield* checkedUrl(input.to, "--to")
      const folder = yield* unservedFolder(input)
      const shared = input.shared === undefined ? undefined : resolve(input.shared)
      const { migrateStore } = yield* Effect.promise(() => import("@heddle/cluster/migrate/migrate"))
      const report = yield* Effect.gen(function* () {
        const onProgress = input.json ? () => Effect.void : yield* progressOn((yield* Terminal).err)
        return yield* migrateStore({ data: folder, url, shared, onProgress })
      }).pipe(Effect.scoped)

      const database = withoutPassword(url)
      const sharing = shared === undefined ? [] : ["--shared", shared]
      const serve = suggestion(input, "serve", "--database", database, ...sharing)
      const migrated = { ...report, data: folder, database, serve }
      yield* input.json
        ? printJson(migrated)
        : print((look) => renderMigrated(migrated, passwordsIn(url).length > 0, look))
    }),
)
