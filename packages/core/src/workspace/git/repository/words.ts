import type { GitHead } from "@heddle/contracts"
import type { Git } from "../../worktrees/userGit.ts"
import { linesOf } from "./state.ts"

export const short = (commit: string): string => commit.slice(0, 7)

export const placeOf = ({ branch, commit }: GitHead): string =>
  branch === null ? `commit ${short(commit ?? "")}` : `branch ${JSON.stringify(branch)}`

const SUBJECT_LENGTH = 120

/** Each commit as its short id and its subject. */
export const describeCommits = async (git: Git, commits: ReadonlyArray<string>): Promise<ReadonlyArray<string>> => {
  if (commits.length === 0) return []
  const output = await git(["rev-list", "--no-walk=unsorted", "--pretty=oneline", "--encoding=UTF-8", ...commits, "--"])
  return linesOf(output).map((line) =>
    `${short(line)}${line.slice(line.indexOf(" "), line.indexOf(" ") + SUBJECT_LENGTH)}`.trim(),
  )
}
