import { stripVTControlCharacters } from "node:util"

/** Control characters but tab and newline, and the marks that reverse the order in which text is drawn. */
const UNSAFE = /[^\P{Cc}\t\n]|[\u202a-\u202e\u2066-\u2069]/gu
const WIDE = /[\p{sc=Han}\p{sc=Hangul}\p{Emoji_Presentation}\u3000-\u30ff\uff01-\uff60]|\ufe0f/u
const NARROW = /^[ -~]*$/

const escaped = (char: string): string => `\\u${char.charCodeAt(0).toString(16).padStart(4, "0")}`

/**
 * Makes text from an agent or another client safe for a terminal. It works a character at a time, so
 * a sequence that is split between two deltas is disarmed too, and it shows what it replaces.
 */
export const safe = (text: string): string =>
  text
    .replace(/\r(?=\n|$)/g, "")
    .replace(UNSAFE, (char) => (char < " " ? String.fromCharCode(0x2400 + char.charCodeAt(0)) : escaped(char)))

export const safeLines = (text: string): ReadonlyArray<string> =>
  text.trim() === "" ? [] : safe(text).trimEnd().split("\n")

export const oneLine = (text: string): string => safe(text.replace(/\s+/g, " ").trim())

/** `JSON.stringify` leaves some of the unsafe characters as they are. */
export const toJson = (data: unknown): string => JSON.stringify(data).replace(UNSAFE, escaped)

function* cells(text: string): Iterable<readonly [grapheme: string, width: number]> {
  if (NARROW.test(text)) for (const char of text) yield [char, 1]
  else for (const { segment } of graphemes().segment(text)) yield [segment, WIDE.test(segment) ? 2 : 1]
}

let segmenter: Intl.Segmenter | undefined
/** Made on first use, since loading its data would slow every command down. */
const graphemes = () => {
  segmenter ??= new Intl.Segmenter()
  return segmenter
}

export const widthOf = (text: string): number =>
  Array.from(cells(stripVTControlCharacters(text))).reduce((sum, [, width]) => sum + width, 0)

const MIN_CLIPPED = 12

/** At most `columns` of a line, with an ellipsis where it was cut. Some of it shows however little room there is. */
export const cut = (line: string, columns: number): string => {
  const room = Math.max(columns, MIN_CLIPPED)
  let kept = ""
  let used = 0
  for (const [grapheme, width] of cells(line)) {
    used += width
    if (used > room) return `${kept.trimEnd()}…`
    if (used < room) kept += grapheme
  }
  return line
}

export const clip = (text: string, columns: number): string => cut(oneLine(text), columns)

export const indent = (lines: ReadonlyArray<string>, prefix = "  "): ReadonlyArray<string> =>
  lines.map((line) => (line === "" ? prefix.trimEnd() : prefix + line))

export const table = (rows: ReadonlyArray<ReadonlyArray<string>>): ReadonlyArray<string> => {
  const widths = (rows[0] ?? []).map((_, column) =>
    rows.reduce((widest, row) => Math.max(widest, widthOf(row[column] ?? "")), 0),
  )
  return rows.map((row) =>
    row
      .map((cell, column) => cell + " ".repeat((widths[column] ?? 0) - widthOf(cell)))
      .join("  ")
      .trimEnd(),
  )
}

export const grouped = (count: number): string => String(count).replace(/\B(?=(\d{3})+$)/g, ",")

export const counted = (count: number, noun: string, plural = `${noun}s`): string =>
  `${grouped(count)} ${count === 1 ? noun : plural}`

/** A command that can be pasted into a POSIX shell. */
export const commandLine = (words: ReadonlyArray<string>): string =>
  ["heddle", ...words]
    .map((word) => (/^[\w@%+=:,./-]+$/.test(word) ? word : `'${safe(word).replaceAll("'", "'\\''")}'`))
    .join(" ")
