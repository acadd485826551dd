import { createInterface } from "node:readline"
import { buffer } from "node:stream/consumers"
import { isatty } from "node:tty"
import * as Effect from "effect/Effect"
import { lookOf } from "../render/look.ts"
import type { Output, Prompt, Terminal, Trap } from "./Terminal.ts"

const TYPE_AHEAD_MS = 100

const outputTo = (stream: NodeJS.WriteStream): Output => {
  // A reader that leaves early, such as `head`, is no failure, and must not cut a turn short.
  stream.on("error", (error: NodeJS.ErrnoException) => {
    if (error.code === "EPIPE" || error.code === "EIO") return
    if (stream !== process.stderr) process.stderr.write(`error: Cannot write the output: ${error.message}\n`)
    process.exit(1)
  })
  return {
    look: lookOf({
      colour: stream.isTTY === true && !process.env.NO_COLOR && process.env.TERM !== "dumb",
      columns: stream.isTTY && stream.columns > 0 ? stream.columns : undefined,
    }),
    device: stream.isTTY !== true ? "pipe" : process.env.TERM === "dumb" ? "dumb" : "screen",
    write: (chunk) =>
      Effect.async((resume) => {
        stream.write(chunk, () => resume(Effect.void))
      }),
  }
}

/** Ctrl-C is a signal here as everywhere else. A hidden line is read in raw mode, where it has to be raised. */
const promptOn =
  (err: Output): Prompt =>
  (label, { hidden } = { hidden: false }) =>
    Effect.gen(function* () {
      if (process.stdin.readableEnded) return null
      const lines = yield* Effect.acquireRelease(
        Effect.sync(() =>
          createInterface({ input: process.stdin, terminal: hidden }).on("SIGINT", () =>
            process.kill(process.pid, "SIGINT"),
          ),
        ),
        (opened) => Effect.sync(() => opened.close()),
      )
      // Lines that were typed before the question appeared are dropped: they must not approve anything.
      yield* Effect.sleep(TYPE_AHEAD_MS)
      const answer = new Promise<string | null>((resolve) => {
        if (process.stdin.readableEnded) resolve(null)
        lines.once("line", resolve).once("close", () => resolve(null))
      })
      yield* err.write(label)
      const line = yield* Effect.promise(() => answer).pipe(Effect.onInterrupt(() => err.write("\n")))
      if (line === null || hidden) yield* err.write("\n")
      return line
    }).pipe(Effect.scoped)

export const processTerminal = (trap: Trap): Terminal["Type"] => {
  const err = outputTo(process.stderr)
  return {
    out: outputTo(process.stdout),
    err,
    prompt: isatty(0) && isatty(2) ? promptOn(err) : null,
    piped: isatty(0) ? Effect.succeed(null) : Effect.promise(() => buffer(process.stdin)),
    trap,
  }
}
