import * as Effect from "effect/Effect"
import * as Predicate from "effect/Predicate"
import { Settings } from "../../Settings.ts"
import { Registry } from "../Registry.ts"
import { HIDDEN } from "../SecretAnswers.ts"

/** Most words could begin some secret, so a stream is held back only once more than this much of one has come. */
const HARMLESS_START = 3

/** Gives a value of the same shape, in whose strings the secrets are replaced. */
export type Conceal = <A>(value: A) => A

/** Every spelling of every secret that is known by now, longest first, since one may hold another. */
export type Spellings = () => ReadonlyArray<string>

const spell = (secret: string): ReadonlyArray<string> => [
  secret,
  // As a terminal prints one of several lines.
  secret.replaceAll("\n", "\r\n"),
  JSON.stringify(secret).slice(1, -1),
  encodeURIComponent(Buffer.from(secret).toString()),
]

const longestFirst = (spellings: ReadonlyArray<string>): ReadonlyArray<string> =>
  [...new Set(spellings)].sort((a, b) => b.length - a.length)

/** Those of the MCP servers, of the host, and of all providers: one's command may print another's key. */
export const knownSecrets: Effect.Effect<Spellings, never, Settings | Registry> = Effect.gen(function* () {
  const settings = yield* Settings
  const registry = yield* Registry
  const fixed = [
    ...settings.mcpServers.flatMap(({ secrets }) => secrets),
    ...(yield* settings.secrets ?? Effect.succeed([])),
  ]
  const seen = new Set([""])
  const isFresh = (secret: string): boolean => !seen.has(secret)
  let spellings: ReadonlyArray<string> = []
  return () => {
    if (!fixed.some(isFresh) && !registry.someSecret(isFresh)) return spellings
    const fresh = [...fixed, ...registry.secrets()].filter(isFresh)
    for (const secret of fresh) seen.add(secret)
    spellings = longestFirst([...spellings, ...fresh.flatMap(spell)])
    return spellings
  }
})

/** Adds the answers that a user has given, as far as there are any by then. */
export const withAnswers =
  (spellings: Spellings, answers: () => ReadonlyArray<string> | undefined): Spellings =>
  () => {
    const given = answers()
    return given === undefined ? spellings() : longestFirst([...spellings(), ...given.flatMap(spell)])
  }

/** What these hold at the top of an item, a request or an error is Heddle's own, even if it spells a secret. */
const STRUCTURAL = new Set(["type", "kind", "trigger", "strategy", "inputIntent", "parentItemId", "_tag"])

const hide = (secrets: ReadonlyArray<string>, text: string): string =>
  secrets.reduce((rest, secret) => rest.replaceAll(secret, HIDDEN), text)

/** A server may repeat its secret in a result or an error, and a command may print it. */
export const concealing =
  (spellings: Spellings): Conceal =>
  (value) => {
    const secrets = spellings()
    if (secrets.length === 0) return value
    return JSON.parse(
      JSON.stringify(value, function (this: unknown, key, part) {
        return Predicate.isString(part) && !(this === value && STRUCTURAL.has(key)) ? hide(secrets, part) : part
      }),
    )
  }

export const concealer: Effect.Effect<Conceal, never, Settings | Registry> = Effect.map(knownSecrets, concealing)

/** The host may read its secrets from a file, so they are not asked for when there is nothing to hide them in. */
export const concealed = <A>(value: A): Effect.Effect<A, never, Settings | Registry> =>
  value === null || (Array.isArray(value) && value.length === 0)
    ? Effect.succeed(value)
    : Effect.map(concealer, (conceal) => conceal(value))

/** Where the text's end begins to spell the secret, or its length if it does not. */
const startOfUnfinished = (text: string, secret: string): number => {
  let at = text.indexOf(secret.charAt(0), text.length - secret.length + 1)
  while (at !== -1 && !secret.startsWith(text.slice(at))) at = text.indexOf(secret.charAt(0), at + 1)
  return at === -1 ? text.length : at
}

/** For one item's deltas, between which a secret may be split. It gives what can be shown of each. */
export const concealingStream = (spellings: Spellings): ((delta: string) => string) => {
  let unfinished = ""
  let shown = ""
  return (delta) => {
    const secrets = spellings()
    const text = hide(secrets, unfinished + delta)
    const start = secrets.reduce((first, secret) => Math.min(first, startOfUnfinished(text, secret)), text.length)
    let from = 0
    while (from < shown.length && text[from] === shown[from]) from++
    const to = Math.max(from, text.length - start > HARMLESS_START ? start : text.length)
    unfinished = text.slice(start)
    shown = text.slice(start, to)
    return text.slice(from, to)
  }
}
