export const BOM = "\uFEFF"

export const withoutBom = (text: string): string => (text.startsWith(BOM) ? text.slice(1) : text)

/** The lines as the model sees them: with no endings and no byte order mark. */
export const linesOf = (text: string): ReadonlyArray<string> => {
  const lines = withoutBom(text).split(/\r?\n/)
  if (lines.at(-1) === "") lines.pop()
  return lines
}

/** `slice` that leaves no half of a surrogate pair, which model APIs refuse. */
export const sliceText = (text: string, start: number, end?: number): string =>
  text.slice(start, end).replace(/^[\uDC00-\uDFFF]|[\uD800-\uDBFF]$/g, "")

export const clip = (text: string, length: number): string =>
  text.length > length ? `${sliceText(text, 0, length)}…` : text

export const counted = (count: number, noun: string): string => `${count} ${noun}${count === 1 ? "" : "s"}`
