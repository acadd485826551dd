import type { ForkCommit } from "@heddle/contracts"
import { type BytePath, fromText, splitRecords, toText } from "../files/paths.ts"
import { linesOf } from "../workspace/git/repository/state.ts"
import { finishFirst, workUnderWay } from "../workspace/git/repository/underWay.ts"
import { listNames } from "../workspace/names.ts"
import { readRecord } from "../workspace/worktrees/record.ts"
import { findSource, type Source } from "../workspace/worktrees/source.ts"
import { ask, type Git, gitIn } from "../workspace/worktrees/userGit.ts"

/** The commits that were made in a fork's worktree, and that its parent's HEAD does not reach. */
export interface ForkCommits {
  /** Newest first. */
  readonly commits: ReadonlyArray<ForkCommit>
  /** How the parent's branch moves forward to them, or why it cannot. Null if there are none. */
  readonly move: { readonly from: string; readonly to: string } | { readonly refusal: string } | null
}

const noCommits: ForkCommits = { commits: [], move: null }

const lineOf = async (git: Git, ...args: ReadonlyArray<string>): Promise<string | undefined> =>
  (await ask(git, args))?.toString().trimEnd()

const changedPaths = async (git: Git, command: string, ...args: ReadonlyArray<string>): Promise<Array<BytePath>> =>
  splitRecords(await git([command, "-z", "--name-only", "--no-renames", ...args, "--"]))

const named = (paths: ReadonlyArray<BytePath>): string => listNames(paths.map(toText))

/** The branch only ever moves forward. No commit is made or rewritten, so authors and signatures stay. */
const obstacleTo = async (git: Git, parent: Source, start: string, tip: string): Promise<string | null> => {
  const branch = await lineOf(git, "symbolic-ref", "--quiet", "--short", "HEAD")
  const underWay = await workUnderWay(fromText((await lineOf(git, "rev-parse", "--absolute-git-dir")) ?? ""))
  if (underWay !== undefined) return finishFirst(underWay)
  if (branch === undefined) return "The parent's HEAD is on no branch. Switch to one first."

  const leadsTo = async (from: string, to: string) =>
    (await ask(git, ["merge-base", "--is-ancestor", from, to])) !== undefined
  if (!(await leadsTo(parent.base, tip))) {
    return `Branch "${branch}" has commits that the fork lacks. Rebase the fork on it first, in the fork's folder.`
  }
  // Commits that the fork began with would come along unnamed, unless a rebase has dropped them.
  if ((await leadsTo(start, tip)) && !(await leadsTo(start, parent.base))) {
    return `Branch "${branch}" lacks the commit that the fork began at, ${start.slice(0, 12)}. Switch to a branch that has it.`
  }

  const changed = await changedPaths(git, "diff-tree", "-r", parent.base, tip)
  const outside = changed.filter(
    (path) => parent.subfolder !== "" && !path.startsWith(`${fromText(parent.subfolder)}/`),
  )
  if (outside.length > 0) return `They change ${named(outside)}, outside of the parent's folder. Merge them with git.`
  const staged = new Set(await changedPaths(git, "diff-index", "--cached", parent.base))
  const unlikeTip = new Set(await changedPaths(git, "diff-index", "--cached", tip))
  const lost = changed.filter((path) => staged.has(path) && unlikeTip.has(path))
  return lost.length === 0 ? null : `The parent has staged other changes to ${named(lost)}. Unstage them first.`
}

/** `root` is the top of the fork's private folder. It only reads. */
export const findCommits = async (
  data: string,
  root: string,
  parentFolder: string,
  signal: AbortSignal,
): Promise<ForkCommits> => {
  const [worktree, fork] = [await readRecord(root), await findSource(data, root, signal)]
  if (worktree === undefined || fork === undefined || fork.base === worktree.base) return noCommits
  const found = await findSource(data, parentFolder, signal)
  const parent = found?.repository === fork.repository ? found : undefined

  const known = [worktree.base, ...(parent === undefined ? [] : [parent.base])]
  const args = ["rev-list", "--ignore-missing", "--pretty=oneline", fork.base, "--not", ...known, "--"]
  const lines = linesOf(await gitIn(root, signal)(args))
  const commits = lines.map((line) => ({
    id: line.slice(0, fork.base.length),
    subject: line.slice(fork.base.length + 1),
  }))
  if (commits.length === 0) return noCommits
  if (parent === undefined)
    return { commits, move: { refusal: "The parent's folder is not in the fork's repository. Move it back there." } }
  const refusal = await obstacleTo(gitIn(parent.top, signal), parent, worktree.base, fork.base)
  return { commits, move: refusal === null ? { from: parent.base, to: fork.base } : { refusal } }
}
