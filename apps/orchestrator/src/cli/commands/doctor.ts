import type { SetupCheck } from "@heddle/contracts"
import * as Effect from "effect/Effect"
import { dataFolderOf } from "../connection/dataFolder.ts"
import { runChecks } from "../doctor/checks.ts"
import { ChecksFailed, UsageError } from "../errors.ts"
import type { Look } from "../render/look.ts"
import { counted, oneLine, table } from "../render/text.ts"
import { command } from "../syntax/command.ts"
import { flag, text, usd } from "../syntax/parameters.ts"
import { print, printJson } from "../terminal/Terminal.ts"
import { database, databaseUrlOf, shared } from "./database.ts"
import { common } from "./shared.ts"

const rowsOf = ({ name, status, detail, remedy }: SetupCheck, look: Look, nameWidth = 0) => {
  const marks: Record<string, string> = { ok: look.green("✓"), warning: look.yellow("!"), error: look.red("✗") }
  return [
    [`${marks[status]} ${oneLine(name).padEnd(nameWidth)}`, oneLine(detail)],
    ...(remedy === undefined ? [] : [["", `→ ${oneLine(remedy)}`]]),
  ]
}

const DEFAULT_BUDGET_USD = 2
const LIVE_NAME_WIDTH = "Compaction".length

export const doctor = command(
  {
    name: "doctor",
    summary: "Show what is set up, and what to do about the rest",
    notes: [
      "With --live, it tries a provider on its real model in a temporary store: memory, a tool, a fork, a rollback, a compaction and an interrupt.",
      "That costs money, so it says how much and asks first.",
    ],
  },
  {
    live: text("live", "PROVIDER", "Check this provider against its real model"),
    model: text("model", "NAME", "With --live, the model (default: the provider's own)"),
    budget: usd("budget", `With --live, stop once this much is spent (default: ${DEFAULT_BUDGET_USD})`),
    yes: flag("yes", "With --live, do not ask"),
    ...common,
    database,
    shared,
  },
  (input) =>
    Effect.gen(function* () {
      const { live: instanceId, model, budget: budgetUsd = DEFAULT_BUDGET_USD, yes, config: file } = input
      const data = dataFolderOf(input)
      const checks: Array<SetupCheck> = []
      if (instanceId === undefined) {
        if (yes || (model ?? input.budget) !== undefined) {
          return yield* new UsageError({ message: "--model, --budget and --yes need --live." })
        }
        checks.push(...(yield* runChecks(data, file, { url: yield* databaseUrlOf(input), shared: input.shared })))
        if (!input.json) yield* print((look) => table(checks.flatMap((check) => rowsOf(check, look))))
      } else {
        const { checkLive } = yield* Effect.promise(() => import("../doctor/live/index.ts"))
        yield* checkLive({ data, file, instanceId, model, budgetUsd, yes }, (check) => {
          checks.push(check)
          return input.json ? Effect.void : print((look) => table(rowsOf(check, look, LIVE_NAME_WIDTH)))
        })
      }
      if (input.json) yield* printJson({ checks })
      const errors = checks.filter(({ status }) => status === "error").length
      if (errors > 0) yield* new ChecksFailed({ message: `${counted(errors, "check")} failed.` })
    }),
)
