import type { ForkCommit, MergePreview } from "@heddle/contracts"
import { renderPatch, renderStat } from "./diff.ts"
import type { Look } from "./look.ts"
import { counted, indent, oneLine, table } from "./text.ts"

const COMMITS_SHOWN = 20

export const renderCommits = (commits: ReadonlyArray<ForkCommit>, look: Look): ReadonlyArray<string> =>
  indent([
    ...commits.slice(0, COMMITS_SHOWN).map(({ id, subject }) => `${look.yellow(id.slice(0, 7))} ${oneLine(subject)}`),
    ...(commits.length > COMMITS_SHOWN ? [`and ${commits.length - COMMITS_SHOWN} more`] : []),
  ])

/** Names the commits that a merge of files leaves in the fork. `toKeep` is the command that brings them. */
export const renderOffer = (
  { commits, commitsRefused }: MergePreview,
  toKeep: string,
  look: Look,
): ReadonlyArray<string> =>
  commits.length === 0
    ? []
    : [
        `The fork has ${counted(commits.length, "commit")} that its parent lacks:`,
        ...renderCommits(commits, look),
        ...(commitsRefused === null ? [] : [`They cannot be kept yet. ${oneLine(commitsRefused)}`]),
        look.dim(`To keep them: ${toKeep}`),
      ]

export const renderPreview = ({ files, patch, conflicts }: MergePreview, look: Look): ReadonlyArray<string> => {
  if (conflicts.length > 0) {
    const rows = conflicts.map(({ path, reason }) => [oneLine(path), oneLine(reason).replaceAll("_", " ")])
    return [look.red("Nothing would be merged, because of conflicts:"), ...indent(table(rows))]
  }
  if (files.length === 0) return ["No file would change."]
  return [...renderPatch(patch, look), "", "Would write:", ...indent(renderStat(files, look))]
}
