import * as Effect from "effect/Effect"
import type { Update } from "../render/live.ts"
import type { Terminal } from "../terminal/Terminal.ts"

/** Writes updates so that activity never lands in the middle of a line of the reply. */
export const makeScreen = (terminal: Terminal["Type"], quiet: boolean) => {
  let midLine = false

  const endLine = Effect.suspend(() => {
    const ending = midLine ? terminal.out.write("\n") : Effect.void
    midLine = false
    return ending
  })

  const write = ({ reply, closes, activity }: Update) =>
    Effect.gen(function* () {
      if (quiet) return
      if (reply !== "") {
        midLine = !reply.endsWith("\n")
        yield* terminal.out.write(reply)
      }
      if (closes || activity.length > 0) yield* endLine
      if (activity.length > 0) yield* terminal.err.write(`${activity.join("\n")}\n`)
    })

  return { write, endLine, note: (...activity: ReadonlyArray<string>) => write({ reply: "", activity }) }
}
