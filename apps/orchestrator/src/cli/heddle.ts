import * as Cause from "effect/Cause"
import * as Effect from "effect/Effect"
import * as Option from "effect/Option"
import manifest from "../../../../package.json" with { type: "json" }
import { withoutDatabaseUrls } from "../config/databaseUrl.ts"
import { loadCommands, loaders } from "./commands/all.ts"
import type { Backend } from "./connection/Backend.ts"
import { exitCodeOf, type Failure, UsageError } from "./errors.ts"
import { failureJson, renderFailure } from "./render/failure.ts"
import { renderHelp, renderOverview } from "./render/help.ts"
import { didYouMean } from "./syntax/suggest.ts"
import { print, remark, type Terminal } from "./terminal/Terminal.ts"

const has = (words: ReadonlyArray<string>, ...flags: ReadonlyArray<string>): boolean => {
  const end = words.indexOf("--")
  return words.slice(0, end === -1 ? undefined : end).some((word) => flags.includes(word))
}

const SHARED_OPTIONS = ["--data", "--config", "--database", "--shared"]

/** The command is the first word that is neither an option nor the value of one that commands share. */
const splitCommand = (words: ReadonlyArray<string>) => {
  const at = words.findIndex((word, i) => !word.startsWith("-") && !SHARED_OPTIONS.includes(words[i - 1] ?? ""))
  return { name: words[at], rest: words.filter((_, i) => i !== at) }
}

const route = (words: ReadonlyArray<string>): Effect.Effect<void, Failure, Terminal | Backend> => {
  const { name, rest } = splitCommand(words)
  if (name === "help") return route(["--help", ...rest])
  if (name === undefined) {
    if (has(words, "--version", "-v")) return print(() => [manifest.version])
    return Effect.flatMap(Effect.promise(loadCommands), (commands) => print((look) => renderOverview(commands, look)))
  }
  const load = loaders.get(name)
  if (load === undefined) {
    const unknown = `Unknown command "${withoutDatabaseUrls(name)}".${didYouMean(name, [...loaders.keys()])}`
    return new UsageError({ message: `${unknown} See \`heddle --help\`.` })
  }
  return Effect.flatMap(Effect.promise(load), (command) =>
    has(rest, "--help", "-h") ? print((look) => renderHelp(command, look)) : command.run(rest),
  )
}

const failureOf = (cause: Cause.Cause<Failure>): Failure =>
  Option.getOrElse(Cause.failureOption(cause), () => {
    const defect = Cause.squash(cause)
    const detail = process.env.HEDDLE_DEBUG
      ? Cause.pretty(cause)
      : `${defect instanceof Error ? defect.message : String(defect)}\nSet HEDDLE_DEBUG=1 to see where.`
    return { _tag: "InternalError", message: `Unexpected failure: ${detail}` }
  })

/** Runs one command line, reports its failure if it has one, and gives the exit code. */
export const heddle = (words: ReadonlyArray<string>): Effect.Effect<number, never, Terminal | Backend> =>
  Effect.suspend(() => route(words)).pipe(
    Effect.as(0),
    Effect.catchAllCause((cause) => {
      const failure = failureOf(cause)
      return remark((look) => (has(words, "--json") ? [failureJson(failure)] : renderFailure(failure, look))).pipe(
        Effect.as(exitCodeOf(failure)),
      )
    }),
  )
