import type { SearchHit } from "@heddle/contracts"
import * as Effect from "effect/Effect"
import { nextTurnOfEventLoop } from "../eventLoop.ts"
import type { Span } from "../projection/items.ts"
import { compoundsIn, indexedWords, type Phrase, piecesOf, type Term, type Word } from "./words.ts"

const LENGTH = 160
/** How much comes before the first match. */
const LEAD = 30
/** Bounds the work on a huge message. */
const MOST_PLACES = 200
/** About a millisecond of work. */
export const WORDS_PER_PIECE = 1000

interface Match extends Span {
  readonly term: number
}

const spansOf = (text: ReadonlyArray<Word>, { words, open }: Phrase): ReadonlyArray<Span> => {
  const spans: Array<Span> = []
  for (const [at, { start }] of text.entries()) {
    const fits = words.every((word, i) =>
      open && i === words.length - 1 ? text[at + i]?.word.startsWith(word) : text[at + i]?.word === word,
    )
    if (fits && spans.push({ start, end: text[at + words.length - 1]?.end ?? start }) === MOST_PLACES) break
  }
  return spans
}

/** Goes through a long text in pieces, between which others are served. */
const findMatches = (text: string, terms: ReadonlyArray<Term>): Effect.Effect<ReadonlyArray<Match>> =>
  Effect.gen(function* () {
    const sought = terms.flatMap((phrases, term) => phrases.map((phrase) => ({ phrase, term, spans: [] as Span[] })))
    const longest = Math.max(0, ...sought.map(({ phrase }) => phrase.words.length))
    let before: ReadonlyArray<Word> = []
    for (const piece of piecesOf(text, WORDS_PER_PIECE)) {
      const unfilled = sought.filter(({ spans }) => spans.length < MOST_PLACES)
      if (unfilled.length === 0) break
      if (before.length > 0) yield* nextTurnOfEventLoop
      const words = [...piece, ...compoundsIn(text, piece)]
      for (const { phrase, spans } of unfilled) {
        // A phrase may begin in the piece before.
        const lead = before.slice(Math.max(0, before.length - phrase.words.length + 1))
        spans.push(...spansOf([...lead, ...words], phrase).slice(0, MOST_PLACES - spans.length))
      }
      before = [...before, ...piece].slice(-longest)
    }
    return sought
      .flatMap(({ spans, term }) => spans.map((span) => ({ ...span, term })))
      .sort((a, b) => a.start - b.start)
  })

/** The first match that has the most different terms in sight. */
const bestStart = (matches: ReadonlyArray<Match>): number => {
  let best = { start: 0, terms: 0 }
  for (const { start } of matches) {
    const inSight = matches.filter((match) => match.start >= start && match.end <= start + LENGTH - LEAD)
    const terms = Math.max(1, new Set(inSight.map(({ term }) => term)).size)
    if (terms > best.terms) best = { start, terms }
  }
  return best.start
}

/** Moves a cut out of a word that is not too long to keep, and out of a surrogate pair. */
const cutAt = (text: string, at: number, side: keyof Span): number => {
  const offset = Math.max(0, at - LENGTH)
  const split = indexedWords(text.slice(offset, at + LENGTH))
    .map(({ start, end }) => ({ start: offset + start, end: offset + end }))
    .find(({ start, end }) => start < at && at < end && end - start < LEAD)
  return split?.[side] ?? (/[\udc00-\udfff]/.test(text.charAt(at)) ? at - 1 : at)
}

const merged = (spans: ReadonlyArray<Span>): ReadonlyArray<Span> => {
  const apart: Array<Span> = []
  for (const { start, end } of spans) {
    const last = apart.at(-1)
    if (last === undefined || start > last.end) apart.push({ start, end })
    else apart[apart.length - 1] = { start: last.start, end: Math.max(last.end, end) }
  }
  return apart
}

type Snippet = Pick<SearchHit, "snippet" | "matches">

const around = (text: string, matches: ReadonlyArray<Match>): Snippet => {
  const from = cutAt(text, text.length <= LENGTH ? 0 : Math.max(0, bestStart(matches) - LEAD), "start")
  const to = cutAt(text, Math.min(text.length, from + LENGTH), "end")
  const before = from > 0 ? "…" : ""
  const inSnippet = (at: number): number => Math.min(Math.max(at, from), to) - from + before.length
  return {
    snippet: `${before}${text.slice(from, to)}${to < text.length ? "…" : ""}`,
    matches: merged(matches)
      .map(({ start, end }) => ({ start: inSnippet(start), end: inSnippet(end) }))
      .filter(({ start, end }) => start < end),
  }
}

/** A stretch of the text as it was written, and where in it the terms are. */
export const snippetOf = (text: string, terms: ReadonlyArray<Term>): Effect.Effect<Snippet> =>
  Effect.map(findMatches(text, terms), (matches) => around(text, matches))
