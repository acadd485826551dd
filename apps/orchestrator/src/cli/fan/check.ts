import * as Effect from "effect/Effect"

const KEPT_CHARACTERS = 8000

export interface CheckResult {
  readonly passed: boolean
  /** Null if a signal ended it, or it could not start. */
  readonly exitCode: number | null
  /** The end of its standard output and error. */
  readonly output: string
}

/** Runs a shell command in a fork's folder. */
export const runCheck = (command: string, folder: string): Effect.Effect<CheckResult> =>
  Effect.gen(function* () {
    const { runShellCommand } = yield* Effect.promise(() => import("@heddle/core/shellCommand"))
    let output = ""
    const exitCode = yield* runShellCommand(command, folder, (text) => {
      output = (output + text).slice(-KEPT_CHARACTERS)
    })
    return { passed: exitCode === 0, exitCode, output }
  })
