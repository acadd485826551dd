import { formatPatch, OMIT_HEADERS, structuredPatch } from "diff"

/** Finding the shortest diff takes time that grows with the square of its length. */
const MAX_CHANGED_LINES = 1_000

const marked = (mark: string, text: string): ReadonlyArray<string> =>
  text.match(/[^\n]*\n|[^\n]+/g)?.map((line) => mark + line) ?? []

const ended = (lines: ReadonlyArray<string>): string =>
  lines.join("") + (lines.at(-1)?.endsWith("\n") === false ? "\n\\ No newline at end of file\n" : "")

/** Removes every line and adds every line: long, but right. */
const rewrite = (before: string, after: string): string => {
  const removed = marked("-", before)
  const added = marked("+", after)
  const range = ({ length }: ReadonlyArray<string>): string => `${Math.min(1, length)},${length}`
  return `@@ -${range(removed)} +${range(added)} @@\n${ended(removed)}${ended(added)}`
}

/** The hunks of a unified diff, with no file header, as the other drivers give them. */
export const unifiedDiff = (before: string, after: string): string => {
  if (before === after) return ""
  const options = { context: 3, maxEditLength: MAX_CHANGED_LINES }
  const patch = structuredPatch("", "", before, after, undefined, undefined, options)
  return patch === undefined ? rewrite(before, after) : formatPatch(patch, OMIT_HEADERS)
}
