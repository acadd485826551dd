import * as Options from "@effect/cli/Options"
import type { SweepOptions } from "@heddle/core/ports"
import * as Effect from "effect/Effect"
import { unservedFolder } from "../connection/exclusive.ts"
import { markIn, type StoreLocation } from "../connection/store.ts"
import { UsageError } from "../errors.ts"
import { renderGarbage, renderKept } from "../render/garbage.ts"
import { command } from "../syntax/command.ts"
import { flag, valued } from "../syntax/parameters.ts"
import { print, printJson } from "../terminal/Terminal.ts"
import { database, databaseUrlOf, shared } from "./database.ts"
import { data, json, suggestion } from "./shared.ts"

const collect = (location: StoreLocation & { readonly shared: string | undefined }, options: SweepOptions) =>
  Effect.gen(function* () {
    const url = yield* databaseUrlOf(location)
    const folder = yield* unservedFolder(location)
    if (url !== undefined) {
      const { collectOnPostgres } = yield* Effect.promise(() => import("@heddle/cluster/workspace/collect"))
      return yield* collectOnPostgres(url, location.shared ?? (yield* markIn(folder))?.shared ?? folder, options)
    }
    if (location.shared !== undefined) return yield* new UsageError({ message: "--shared needs --database." })
    const { collectGarbage } = yield* Effect.promise(() => import("@heddle/core"))
    return yield* collectGarbage(folder, options)
  })

export const discardCommand = (location: { readonly data: string | undefined }) => (name: string) =>
  suggestion(location, "gc", "--discard", name)

export const gc = command(
  {
    name: "gc",
    summary: "Free the snapshots, blobs, folders and database pages that nothing needs",
    notes: ["A folder with what a person wrote is kept until you discard it. The server must not be running."],
  },
  {
    dryRun: flag("dry-run", "Show what would be freed, and free nothing"),
    ignored: flag("ignored", "Remove unused folders even if they hold ignored files"),
    discard: Options.repeated(
      valued("discard", "FOLDER", "Remove this kept folder with all that is in it. Repeat it to name several"),
    ),
    json,
    data,
    database,
    shared,
  },
  (input) =>
    Effect.gen(function* () {
      const report = yield* collect(input, input)
      yield* input.json
        ? printJson(report)
        : print((look) => [
            ...renderGarbage(report, input.dryRun),
            ...renderKept(report.folders.kept, discardCommand(input), look),
          ])
    }),
)
