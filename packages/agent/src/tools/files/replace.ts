const toLf = (text: string): string => text.replaceAll("\r\n", "\n")

export interface Span {
  readonly start: number
  readonly end: number
}

/** Turns rising offsets in `toLf(text)` into offsets in `text`. */
const offsetsIn = (text: string): ((offset: number) => number) => {
  let removed = 0
  let next = text.indexOf("\r\n")
  return (offset) => {
    while (next !== -1 && next < offset + removed) {
      removed++
      next = text.indexOf("\r\n", next + 2)
    }
    return offset + removed
  }
}

/** Every place where `wanted` occurs, overlapping ones too. The model cannot see line endings, so they match alike. */
export const occurrences = (text: string, wanted: string): ReadonlyArray<Span> => {
  const haystack = toLf(text)
  const needle = toLf(wanted)
  const startOf = offsetsIn(text)
  const endOf = offsetsIn(text)
  const spans: Array<Span> = []
  for (let at = haystack.indexOf(needle); at !== -1; at = haystack.indexOf(needle, at + 1)) {
    spans.push({ start: startOf(at), end: endOf(at + needle.length) })
  }
  return spans
}

/** New lines end as the line that they are put in does. A span that overlaps a replaced one is left. */
export const replaceSpans = (
  text: string,
  spans: ReadonlyArray<Span>,
  replacement: string,
): { readonly text: string; readonly count: number } => {
  const withLf = toLf(replacement)
  const withCrlf = withLf.replaceAll("\n", "\r\n")
  const lastNewline = text.lastIndexOf("\n")
  let newline = -1
  let result = ""
  let copied = 0
  let count = 0
  for (const { start, end } of spans) {
    if (start < copied) continue
    if (newline < start) newline = start > lastNewline ? lastNewline : text.indexOf("\n", start)
    result += text.slice(copied, start) + (text[newline - 1] === "\r" ? withCrlf : withLf)
    copied = end
    count++
  }
  return { text: result + text.slice(copied), count }
}
