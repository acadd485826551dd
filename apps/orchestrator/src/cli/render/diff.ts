import type { FileDiff } from "@heddle/contracts"
import { describeChange } from "./items.ts"
import type { Look } from "./look.ts"
import { counted, grouped, safeLines, table } from "./text.ts"

const lineCounts = (files: ReadonlyArray<FileDiff>, look: Look): string => {
  const sum = (key: "additions" | "deletions") => grouped(files.reduce((total, file) => total + file[key], 0))
  return `${look.green(`+${sum("additions")}`)} ${look.red(`-${sum("deletions")}`)}`
}

export const describeTotals = (files: ReadonlyArray<FileDiff>, look: Look): string =>
  `${counted(files.length, "file")} ${lineCounts(files, look)}`

export const renderStat = (files: ReadonlyArray<FileDiff>, look: Look): ReadonlyArray<string> => [
  ...table(files.map((file) => [describeChange(file), lineCounts([file], look)])),
  describeTotals(files, look),
]

/** A patch for a person to read. Inside a hunk, `--- a` is a removed line and no heading. */
export const renderPatch = (patch: string, look: Look): ReadonlyArray<string> => {
  let inHunk = false
  return safeLines(patch).map((line) => {
    if (line.startsWith("diff --git ")) inHunk = false
    if (line.startsWith("@@")) {
      inHunk = true
      return look.cyan(line)
    }
    if (!inHunk) return look.bold(line)
    return line.startsWith("+") ? look.green(line) : line.startsWith("-") ? look.red(line) : line
  })
}
