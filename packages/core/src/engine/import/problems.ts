import type { ImportReport, ItemBody } from "@heddle/contracts"

type Problem = ImportReport["problems"][number]

/** A file may be bad throughout, so past this many they are only counted. */
const MAX_LISTED = 100
const MAX_MESSAGE = 300

/** Collects bad lines for the answer, and for the thread those after `toldUpTo`, which an earlier import showed. */
export const makeProblems = (toldUpTo: number) => {
  const listed: Array<Problem> = []
  let count = 0
  let lastLine = toldUpTo
  let untold = { lines: [] as string[], more: 0 }

  return {
    add: ({ line, ...problem }: Problem): void => {
      const message = problem.message.slice(0, MAX_MESSAGE)
      count += 1
      if (listed.length < MAX_LISTED) listed.push({ line, message })
      if (line <= toldUpTo) return
      if (untold.lines.length < MAX_LISTED) untold.lines.push(`Line ${line}: ${message}`)
      else untold.more += 1
      lastLine = Math.max(lastLine, line)
    },

    /** A notice of those that came since the last call, if any did. */
    takeNotices: (): ReadonlyArray<ItemBody> => {
      const { lines, more } = untold
      untold = { lines: [], more: 0 }
      if (lines.length === 0) return []
      const text = ["Part of the file could not be imported.", ...lines, ...(more > 0 ? [`And ${more} more.`] : [])]
      return [{ type: "notice", code: "import_problems", text: text.join("\n") }]
    },

    summary: () => ({ problems: listed, problemCount: count, lastLine }),
  }
}

export type Problems = ReturnType<typeof makeProblems>
