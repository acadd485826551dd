import * as Effect from "effect/Effect"
import { NotConfirmed, UsageError } from "../errors.ts"
import { Terminal } from "./Terminal.ts"

interface Confirmation {
  readonly question: string
  /** What `--yes` would do, as in "Pass --yes to …". */
  readonly action: string
  /** The message for any answer but a yes. */
  readonly declined: string
}

/** Asks at the terminal, and fails unless the answer is yes. */
export const confirm = ({ question, action, declined }: Confirmation) =>
  Effect.gen(function* () {
    const { prompt } = yield* Terminal
    if (prompt === null) {
      return yield* new UsageError({ message: `There is no terminal to ask at. Pass --yes to ${action}.` })
    }
    const answer = yield* prompt(`${question} [y/N] `)
    if (!/^y(es)?$/i.test(answer?.trim() ?? "")) return yield* new NotConfirmed({ message: declined })
  })
