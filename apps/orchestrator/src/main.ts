import { withoutFiberMetrics } from "@heddle/embed/runtime"
import * as Effect from "effect/Effect"
import * as Runtime from "effect/Runtime"
import { Backend } from "./cli/connection/Backend.ts"
import { dataFolderBackend } from "./cli/connection/dataFolder.ts"
import { heddle } from "./cli/heddle.ts"
import { processTerminal } from "./cli/terminal/process.ts"
import { watchSignals } from "./cli/terminal/signals.ts"
import { Terminal } from "./cli/terminal/Terminal.ts"

const signals = watchSignals()

const run = heddle(process.argv.slice(2)).pipe(
  Effect.raceFirst(signals.exitCode),
  Effect.provideService(Terminal, processTerminal(signals.trap)),
  Effect.provideService(Backend, dataFolderBackend),
)

// It stands only if Node runs out of work before the command has ended.
process.exitCode = 1

// Every write has been flushed and every scope closed. A handle that a library left open must not keep us alive.
void Runtime.runPromise(withoutFiberMetrics(Runtime.defaultRuntime), run).then((exitCode) => process.exit(exitCode))
