import type { GitHead, LeftAlone } from "@heddle/contracts"
import type { Git } from "../../worktrees/userGit.ts"
import { changedBranches, tipOf } from "./moves.ts"
import { commitsOf, type GitRun } from "./planReset.ts"
import { BRANCH, commitsIn, type Refs } from "./state.ts"
import { describeCommits, placeOf, short } from "./words.ts"

export type Left = LeftAlone & { readonly runId: string | null }

const MOST_COMMITS = 20

/**
 * What a rollback leaves in the repository of the runs that it passes, given in the order of passing.
 * `refs` is the repository afterwards.
 */
export const leftInRepository = async (
  git: Git,
  refs: Refs,
  runs: ReadonlyArray<GitRun>,
): Promise<ReadonlyArray<Left>> => {
  const left: Array<Left> = []
  const lasting = [refs.commit, ...refs.branches.map(([name, commit]) => commit ?? `${BRANCH}${name}`)]
  const explained = new Set<string | null>()
  for (const run of runs.filter(({ redo }) => !redo)) {
    const { runId, before, after } = run
    const made = await commitsOf(git, run)
    // A copy's source keeps its commits whatever the copy does.
    const gone = new Set(await commitsIn(git, made, run.copied ? [refs.commit] : lasting))
    const staying = made.filter((commit) => !gone.has(commit))
    for (const commit of staying) explained.add(commit)
    for (const detail of await describeCommits(git, staying.slice(0, MOST_COMMITS)))
      left.push({ kind: "commit", detail, runId })
    if (staying.length > MOST_COMMITS)
      left.push({ kind: "commit", detail: `and ${staying.length - MOST_COMMITS} more`, runId })

    const stashed = after.stash.filter((entry) => !before.stash.includes(entry) && refs.stash.includes(entry))
    for (const [at, words] of (await describeCommits(git, stashed)).entries()) {
      left.push({ kind: "stash", detail: `stash@{${refs.stash.indexOf(stashed[at] ?? "")}} ${words}`, runId })
    }
  }

  // By the last run to pass it, each branch is as the checkpoint has it.
  const branches = new Map<
    string,
    { readonly run: GitRun; readonly wanted: string | null; readonly found: string | null }
  >()
  for (const run of runs.filter(({ copied }) => !copied)) {
    const [from, to] = run.redo ? [run.before, run.after] : [run.after, run.before]
    for (const name of changedBranches(from, to)) {
      branches.set(name, { run, wanted: tipOf(to, name), found: branches.get(name)?.found ?? tipOf(from, name) })
    }
  }
  for (const [name, { run, wanted, found }] of branches) {
    const tip = tipOf(refs, name)
    if (tip === wanted || (tip !== found && wanted !== null)) continue
    const onlyGotCommits = wanted !== null && explained.has(tip) && (await commitsIn(git, [wanted], [tip])).length === 0
    if (onlyGotCommits) continue
    const detail =
      wanted === null ? "is new" : `${tip === null ? "is deleted" : `is at ${short(tip)}`}, and was at ${short(wanted)}`
    left.push({ kind: "branch", detail: `${name} ${detail}`, runId: run.redo ? null : run.runId })
  }
  return left
}

/**
 * Whether the files of a checkpoint may be written while HEAD is elsewhere. They may on a branch that was made from
 * the checkpoint's commit since then, and on the branch that the checkpoint's own was made from.
 */
export const isSameLine = async (git: Git, now: Refs, checkpoint: Refs): Promise<boolean> => {
  const descends = async (from: GitHead, later: GitHead) =>
    (await commitsIn(git, [from.commit], [later.commit])).length === 0
  const isNewIn = ({ branch }: GitHead, other: Refs) =>
    branch === null || !other.branches.some(([name]) => name === branch)
  if (now.branch !== null && now.branch === checkpoint.branch) return true
  if (isNewIn(now, checkpoint) && (await descends(checkpoint, now))) return true
  return isNewIn(checkpoint, now) && descends(now, checkpoint)
}

export const headIsElsewhere = (now: GitHead, checkpoint: GitHead): string =>
  `HEAD is on ${placeOf(now)}, and was on ${placeOf(checkpoint)} at the checkpoint`
