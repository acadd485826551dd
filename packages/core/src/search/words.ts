/** Cuts a message into the words of the search index, and a query into the terms that are looked up there. */
/** Cuts a message into the words of the search index, and a query into the terms that are looked up there. */
/** Cuts a message into the words of the search index, and a query into the terms that are looked up there. */
/** A word as the index has it, and the place in the text that it came from. */
export interface Word {
  readonly word: string
  readonly start: number
  readonly end: number
}

/** In these scripts a space does not mark where a word ends, so each character counts as a word. */
const UNSPACED = String.raw`[\p{sc=Han}\p{sc=Hira}\p{sc=Kana}\p{sc=Hang}\p{sc=Thai}\p{sc=Laoo}\p{sc=Khmr}\p{sc=Mymr}\u30fc\uff70]`
const UNSPACED_CHARACTER = String.raw`(?=[\p{L}\p{N}])${UNSPACED}[\p{M}\u1160-\u11ff\uff9e\uff9f]*`
const SPACED_WORD = String.raw`(?:[A-Za-z0-9]+|(?!${UNSPACED})[\p{L}\p{N}\p{M}]){1,1000}`
const WORD = new RegExp(String.raw`${UNSPACED_CHARACTER}|${SPACED_WORD}|\p{Extended_Pictographic}`, "gu")

/** Between `parse` and `Run`, and between `HTTP` and `Server`. */
const CASE_CHANGE = /(?<=[\p{Ll}\p{N}])(?=\p{Lu})|(?<=\p{Lu})(?=\p{Lu}\p{Ll}{2})/u
const INNER_CAPITAL = /.\p{Lu}/u

const ASCII = /^[A-Za-z0-9]*$/
const ACCENT_OR_SIGN = /[\u0300-\u036f\ufe00-\ufe0f]|[^\p{L}\p{N}\p{M}\p{Extended_Pictographic}]/gu

/** Longer ones are encoded data, which would swell the index. */
const LONGEST_WORD = 64

const fold = (written: string): string => {
  if (ASCII.test(written)) return written.slice(0, LONGEST_WORD).toLowerCase()
  const bare = written.normalize("NFKD").toLowerCase().replace(ACCENT_OR_SIGN, "").normalize("NFC")
  return Array.from(bare.replaceAll("ß", "ss").replaceAll("ς", "σ")).slice(0, LONGEST_WORD).join("")
}

const wordFrom = (text: string, from: number): RegExpExecArray | null => {
  WORD.lastIndex = from
  return WORD.exec(text)
}

/** The text's words, so many at a time. */
export function* piecesOf(text: string, size: number): Generator<ReadonlyArray<Word>> {
  let words: Array<Word> = []
  for (let found = wordFrom(text, 0); found !== null; found = wordFrom(text, found.index + found[0].length)) {
    const { 0: written, index: start } = found
    if (words.length === size) {
      yield words
      words = []
    }
    const word = fold(written)
    if (word !== "") words.push({ word, start, end: start + written.length })
  }
  yield words
}

const wordsOf = (text: string): ReadonlyArray<Word> => {
  const [words = []] = piecesOf(text, Number.POSITIVE_INFINITY)
  return words
}

/** The parts of a camel-case word of the text. Any other word is its own only part. */
const partsOf = (text: string, whole: Word): ReadonlyArray<Word> => {
  const written = text.slice(whole.start, whole.end)
  if (written.length > LONGEST_WORD || !INNER_CAPITAL.test(written)) return [whole]
  let end = whole.start
  return written
    .split(CASE_CHANGE)
    .map((part) => {
      end += part.length
      return { word: fold(part), start: end - part.length, end }
    })
    .filter(({ word }) => word !== "")
}

/** No text folds to this, so no phrase runs across it. */
const GAP: Word = { word: "·", start: 0, end: 0 }

/** The parts of each camel-case word, after a gap. */
export const compoundsIn = (text: string, words: ReadonlyArray<Word>): ReadonlyArray<Word> =>
  words
    // One that folding left as it was has no capital.
    .filter(({ word, start, end }) => end - start !== word.length || !text.startsWith(word, start))
    .map((word) => partsOf(text, word))
    .filter((parts) => parts.length > 1)
    .flatMap((parts) => [GAP, ...parts])

/**
 * What the index holds of a message: its words, and then the parts of each camel-case one.
 * Removing a message takes the very same words, so a change to them needs a migration that indexes again.
 */
export const indexedWords = (text: string): ReadonlyArray<Word> => {
  const words = wordsOf(text)
  return [...words, ...compoundsIn(text, words)]
}

/** Words that must stand together, in this order. */
export interface Phrase {
  readonly words: ReadonlyArray<string>
  /** The last word may go on in the text. */
  readonly open: boolean
}

/** What stands between two spaces of a query, as the phrases of which a message must hold one. */
export type Term = ReadonlyArray<Phrase>

/** A shorter start fits too many words to be of use. */
const SHORTEST_START = 3

const phraseOf = (words: ReadonlyArray<Word>): Phrase => ({
  words: words.map(({ word }) => word),
  open: (words.at(-1)?.word.length ?? 0) >= SHORTEST_START,
})

export const termsOf = (query: string): ReadonlyArray<Term> =>
  [...new Set(query.split(/\s+/))].flatMap((written) => {
    const words = wordsOf(written)
    if (words.length === 0) return []
    const parts = words.flatMap((word) => partsOf(written, word))
    return [parts.length > words.length ? [phraseOf(words), phraseOf(parts)] : [phraseOf(words)]]
  })
