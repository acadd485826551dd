import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import type * as Scope from "effect/Scope"
import type { Look } from "../render/look.ts"
import { toJson } from "../render/text.ts"

export interface Output {
  readonly look: Look
  /** Only a `screen` can be redrawn, and only a `pipe` may be given text with its control characters. */
  readonly device: "screen" | "dumb" | "pipe"
  readonly write: (text: string) => Effect.Effect<void>
}

export const CLEAR_LINE = "\r\x1b[2K"

export type StopSignal = "SIGINT" | "SIGTERM" | "SIGHUP"

/** While the scope is open these signals do not end the command. The inner effect waits for the first. */
export type Trap = (...signals: ReadonlyArray<StopSignal>) => Effect.Effect<Effect.Effect<void>, never, Scope.Scope>

/** Asks for one line, which is null at the end of input. With `hidden`, what is typed does not show. */
export type Prompt = (label: string, options?: { readonly hidden: boolean }) => Effect.Effect<string | null>

/** All that commands know of the process around them. */
export class Terminal extends Context.Tag("heddle/cli/Terminal")<
  Terminal,
  {
    readonly out: Output
    readonly err: Output
    /** Null when nobody is there to answer. */
    readonly prompt: Prompt | null
    /** All of standard input, or null if that is a keyboard. */
    readonly piped: Effect.Effect<Buffer | null>
    readonly trap: Trap
  }
>() {}

export type View = (look: Look) => ReadonlyArray<string>

const writeLines = (output: Output, view: View) =>
  output.write(
    view(output.look)
      .map((line) => `${line}\n`)
      .join(""),
  )

/** Writes a command's result to standard output. */
export const print = (view: View) => Effect.flatMap(Terminal, ({ out }) => writeLines(out, view))

/** Writes to standard error what a person wants to know and a pipe does not. */
export const remark = (view: View) => Effect.flatMap(Terminal, ({ err }) => writeLines(err, view))

export const printJson = (data: unknown) => print(() => [toJson(data)])
