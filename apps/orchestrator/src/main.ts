#!/usr/bin/env node
import * as Effect from "effect/Effect"
import { Backend } from "./cli/connection/Backend.ts"
import { dataFolderBackend } from "./cli/connection/dataFolder.ts"
import { heddle } from "./cli/heddle.ts"
import { processTerminal } from "./cli/terminal/process.ts"
import { watchSignals } from "./cli/terminal/signals.ts"
import { Terminal } from "./cli/terminal/Terminal.ts"

const signals = watchSignals()

const exitCode = await heddle(process.argv.slice(2)).pipe(
  Effect.raceFirst(signals.exitCode),
  Effect.provideService(Terminal, processTerminal(signals.trap)),
  Effect.provideService(Backend, dataFolderBackend),
  Effect.runPromise,
)

// Every write has been flushed and every scope closed. A handle that a library left open must not keep us alive.
process.exit(exitCode)
