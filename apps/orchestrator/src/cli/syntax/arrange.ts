import { parseArgs } from "node:util"
import * as Either from "effect/Either"
import type { Syntax } from "./describe.ts"
import { didYouMean } from "./suggest.ts"

/** Text such as "-5" or "- first, list the files" is a word, not an option. */
const OPTION = /^--?[a-z][\w-]*(=|$)/i

/** Node's parser takes whatever starts with a dash for options, so it sees a blank in place of each plain word. */
const tokensOf = ({ options }: Syntax, words: ReadonlyArray<string>) =>
  parseArgs({
    args: words.map((word) => (word === "--" || OPTION.test(word) ? word : "")),
    options: Object.fromEntries(
      options.map(({ name, placeholder }) => [name.slice(2), { type: placeholder === null ? "boolean" : "string" }]),
    ),
    strict: false,
    tokens: true,
  }).tokens

/**
 * Puts the options first and the arguments after `--`, or says what is wrong with the words.
 *
 * Left to itself, @effect/cli takes a misspelt option for an argument, which `send` would pass to the
 * agent, and takes the `0` of `--force 0` or the `yes` of `--json yes` for the value of the flag.
 */
export const arrange = (syntax: Syntax, words: ReadonlyArray<string>): Either.Either<ReadonlyArray<string>, string> => {
  const options: Array<string> = []
  const args: Array<string> = []
  const seen = new Set<string>()

  for (const token of tokensOf(syntax, words)) {
    const word = words[token.index] ?? ""
    if (token.kind === "positional") args.push(word)
    if (token.kind !== "option") continue

    const name = word.replace(/=.*/s, "")
    const option = syntax.options.find((candidate) => candidate.name === name)
    if (option === undefined) {
      const known = syntax.options.map((candidate) => candidate.name)
      return Either.left(`Unknown option ${name}.${didYouMean(name, known)}`)
    }
    if (seen.has(name) && !option.repeats) return Either.left(`${name} is given twice.`)
    seen.add(name)
    options.push(name)
    if (option.placeholder === null) {
      if (token.inlineValue) return Either.left(`${name} takes no value.`)
      continue
    }
    const value = token.inlineValue ? token.value : words[token.index + 1]
    if (!value || (!token.inlineValue && OPTION.test(value))) return Either.left(`${name} needs a value.`)
    options.push(value)
  }

  const missing =
    syntax.args.slice(args.length).find((arg) => arg.required) ??
    syntax.options.find(({ name, required, placeholder }) => required && placeholder !== null && !seen.has(name))
  if (missing !== undefined) return Either.left(`${missing.name} is missing.`)
  const extra = syntax.args.some((arg) => arg.repeats) ? undefined : args[syntax.args.length]
  if (extra !== undefined) return Either.left(`Unexpected argument "${extra}".`)
  return Either.right([...options, "--", ...args])
}
