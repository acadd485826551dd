import * as Effect from "effect/Effect"
import { unservedFolder } from "../connection/exclusive.ts"
import { renderGarbage } from "../render/garbage.ts"
import { command } from "../syntax/command.ts"
import { flag } from "../syntax/parameters.ts"
import { print, printJson } from "../terminal/Terminal.ts"
import { data, json } from "./shared.ts"

export const gc = command(
  {
    name: "gc",
    summary: "Free the snapshots, blobs, folders and database pages that nothing needs",
    notes: ["A folder with changes that no checkpoint holds is kept. The server must not be running."],
  },
  {
    dryRun: flag("dry-run", "Show what would be freed, and free nothing"),
    ignored: flag("ignored", "Remove unused folders even if they hold ignored files"),
    json,
    data,
  },
  (input) =>
    Effect.gen(function* () {
      const folder = yield* unservedFolder(input)
      const { collectGarbage } = yield* Effect.promise(() => import("@heddle/core"))
      const report = yield* collectGarbage(folder, { dryRun: input.dryRun, ignored: input.ignored })
      yield* input.json ? printJson(report) : print((look) => renderGarbage(report, input.dryRun, look))
    }),
)
