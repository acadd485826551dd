import { formatPatch, OMIT_HEADERS, type StructuredPatchHunk, structuredPatch } from "diff"

export type Hunk = Readonly<Omit<StructuredPatchHunk, "lines"> & { lines: ReadonlyArray<string> }>

const CONTEXT = 3

/** Finding the shortest diff takes time that grows with the square of its length. */
const MAX_CHANGED_LINES = 1_000

/** The marked lines between two texts. One of them is empty, so the time is linear. */
const allLines = (before: ReadonlyArray<string>, after: ReadonlyArray<string>): ReadonlyArray<string> =>
  structuredPatch("", "", before.join(""), after.join("")).hunks.flatMap(({ lines }) => lines)

/** One hunk that replaces everything from the first line that differs to the last. It is long, but quick to find. */
const replacement = (before: string, after: string): Hunk => {
  const [old = [], next = []] = [before, after].map((text) => text.match(/[^\n]*\n|[^\n]+/g) ?? [])
  const shared = Math.min(old.length, next.length)
  let [head, tail] = [0, 0]
  while (head < shared && old[head] === next[head]) head++
  while (head + tail < shared && old.at(-1 - tail) === next.at(-1 - tail)) tail++

  const unchanged = (from: number, to: number) =>
    allLines([], old.slice(from, to)).map((line) => line.replace(/^\+/, " "))
  const start = Math.max(0, head - CONTEXT)
  const beyond = Math.max(0, tail - CONTEXT)
  return {
    oldStart: start + 1,
    oldLines: old.length - start - beyond,
    newStart: start + 1,
    newLines: next.length - start - beyond,
    lines: [
      ...unchanged(start, head),
      ...allLines(old.slice(head, old.length - tail), []),
      ...allLines([], next.slice(head, next.length - tail)),
      ...unchanged(old.length - tail, old.length - beyond),
    ],
  }
}

/** Writes hunks as the `diff` package gives them, with no file header. */
export const formatHunks = (hunks: ReadonlyArray<Hunk>): string => {
  if (hunks.length === 0) return ""
  const unnamed = { oldFileName: "", newFileName: "", oldHeader: undefined, newHeader: undefined }
  return formatPatch({ ...unnamed, hunks: hunks.map((hunk) => ({ ...hunk, lines: [...hunk.lines] })) }, OMIT_HEADERS)
}

/** The hunks of a unified diff between two texts, with no file header. */
export const unifiedDiff = (before: string, after: string): string => {
  const options = { context: CONTEXT, maxEditLength: MAX_CHANGED_LINES }
  const shortest = structuredPatch("", "", before, after, undefined, undefined, options)
  return formatHunks(shortest?.hunks ?? [replacement(before, after)])
}
