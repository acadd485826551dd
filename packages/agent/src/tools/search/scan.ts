import { posix } from "node:path"
import picomatch from "picomatch"
import { isBinary, MAX_FILE_BYTES, readStart } from "../files/disk.ts"
import type { Place } from "../files/paths.ts"
import { linesOf, sliceText } from "../files/text.ts"
import { guarded } from "./guard.ts"
import { filesUnder } from "./walk.ts"

const MAX_RESULTS = 2_000
const MAX_SECONDS = 30
const EXCERPT_CHARS = 400

export interface Query {
  readonly pattern: RegExp | null
  readonly glob: string | null
}

/** Filled as the scan goes, so that an interrupted one has something to show. */
export interface Findings {
  readonly results: Array<string>
  /** Why the results may be incomplete. */
  readonly notes: Array<string>
}

/** As in a `.gitignore`, a glob with no slash matches a name at any depth. Others start at the workspace or `start`. */
const globMatcher = (glob: string, start: Place): ((file: Place) => boolean) => {
  const matches = picomatch(glob, { dot: true })
  if (!glob.includes("/")) return ({ name }) => matches(posix.basename(name))
  return ({ name }) => matches(name) || (start.name !== "" && matches(name.slice(start.name.length + 1)))
}

/** A minified file is one long line, so only the part around the match is shown. */
const excerpt = (line: string, at: number): string => {
  if (line.length <= EXCERPT_CHARS) return line
  const start = Math.max(0, at - EXCERPT_CHARS / 4)
  const end = start + EXCERPT_CHARS
  return `${start > 0 ? "…" : ""}${sliceText(line, start, end)}${end < line.length ? "…" : ""}`
}

const matchingLines = async (file: Place, pattern: RegExp, notes: Array<string>): Promise<ReadonlyArray<string>> => {
  const content = await readStart(file, MAX_FILE_BYTES).catch(() => null)
  if (content === null) notes.push(`${file.name} could not be read.`)
  if (content === null || isBinary(content.bytes)) return []
  if (!content.whole) notes.push(`Only the start of ${file.name} was searched, since it is so large.`)
  const lines = linesOf(content.bytes.toString())
  return guarded("The pattern", () => {
    const found: Array<string> = []
    for (const [index, line] of lines.entries()) {
      const at = line.search(pattern)
      if (at !== -1 && found.push(`${file.name}:${index + 1}:${excerpt(line, at)}`) > MAX_RESULTS) break
    }
    return found
  })
}

export const scan = async (
  start: Place,
  { pattern, glob }: Query,
  { results, notes }: Findings,
  signal: AbortSignal,
): Promise<void> => {
  const wanted = glob === null ? null : globMatcher(glob, start)
  const deadline = performance.now() + MAX_SECONDS * 1000
  const mustStop = (): boolean => {
    signal.throwIfAborted()
    const full = results.splice(MAX_RESULTS).length > 0
    if (!full && performance.now() < deadline) return false
    notes.push(`Stopped after ${full ? `${MAX_RESULTS} results` : `${MAX_SECONDS} seconds`}. Narrow the search.`)
    return true
  }
  for await (const files of filesUnder(start)) {
    for (const file of wanted === null ? files : guarded("The glob", () => files.filter(wanted))) {
      results.push(...(pattern === null ? [file.name] : await matchingLines(file, pattern, notes)))
      if (mustStop()) return
    }
    if (mustStop()) return
  }
}
