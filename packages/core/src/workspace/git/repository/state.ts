import type { GitHead } from "@heddle/contracts"
import { type BytePath, splitRecords, toText } from "../../../files/paths.ts"
import { ask, type Git, gitIn } from "../../worktrees/userGit.ts"
import type { Checkout } from "../ignore/repository.ts"

export interface Refs extends GitHead {
  /** Each branch's commit, or null for one that another worktree has checked out, and so moves by itself. */
  readonly branches: ReadonlyArray<readonly [name: string, commit: string | null]>
  /** Newest first. */
  readonly stash: ReadonlyArray<string>
}

/** An entry of an index as "<mode> <id>", or null for none. Paths start at the top of the work tree. */
export type IndexEdit = readonly [path: BytePath, entry: string | null]

/** A repository of the user's at one moment. */
export interface GitState extends Refs {
  /** Where the index differs from the commit. */
  readonly staged: ReadonlyArray<IndexEdit>
  /** A merge, rebase, cherry-pick or revert that has stopped half way. */
  readonly underWay?: string
}

export const gitOf = (
  { top, gitDir }: Checkout,
  signal: AbortSignal,
  env: Readonly<Record<string, string>> = {},
): Git => gitIn(toText(top), signal, { GIT_DIR: toText(gitDir), ...env })

export const linesOf = (output: Buffer | undefined): ReadonlyArray<string> =>
  `${output ?? ""}`.split("\n").filter((line) => line !== "")

export const BRANCH = "refs/heads/"

const FORMAT =
  "--format=%(refname) %(objectname) %(if)%(HEAD)%(then)here%(else)%(if)%(worktreepath)%(then)elsewhere%(end)%(end)"

/** It takes one git process, unless HEAD is on no commit or no branch, or there is a stash. */
export const readRefs = async (git: Git): Promise<Refs> => {
  const refs = linesOf(await git(["for-each-ref", FORMAT, BRANCH, "refs/stash"])).map((line) => {
    const [ref = "", commit = "", place] = line.split(" ")
    return { ref, name: ref.slice(BRANCH.length), commit, place }
  })
  const branches = refs.filter(({ ref }) => ref.startsWith(BRANCH))
  const current = branches.find(({ place }) => place === "here")
  const { commit, branch } = current ? { commit: current.commit, branch: current.name } : await readHead(git)
  return {
    commit,
    branch,
    branches: branches.map(({ name, commit, place }) => [name, place === "elsewhere" ? null : commit]),
    stash:
      branches.length === refs.length ? [] : linesOf(await git(["rev-list", "--walk-reflogs", "refs/stash", "--"])),
  }
}

const readHead = async (git: Git): Promise<GitHead> => {
  const [commit = null] = linesOf(await ask(git, ["rev-parse", "--verify", "--quiet", "HEAD^{commit}"]))
  const [ref] = commit === null ? linesOf(await git(["symbolic-ref", "HEAD"])) : []
  return { commit, branch: ref?.slice(BRANCH.length) ?? null }
}

/** The id of the empty tree depends on the repository's hash. */
export const treeOf = async (git: Git, commit: string | null): Promise<string> =>
  commit ?? `${await git(["hash-object", "-t", "tree", "--stdin"], Buffer.alloc(0))}`.trim()

export const RAW_DIFF = ["-z", "--raw", "--no-abbrev", "--no-renames", "--ignore-submodules=none"]

/** Git's raw diff, as the entries on each side. */
export const parseRawDiff = (
  output: Buffer,
): ReadonlyArray<{ path: BytePath; from: string | null; to: string | null }> => {
  const records = splitRecords(output).values()
  return Array.from(records, (record) => {
    const [fromMode, toMode, fromId, toId] = record.slice(1).split(" ")
    const entry = (mode?: string, id?: string) => (mode === "000000" ? null : `${mode} ${id}`)
    return { path: records.next().value ?? "", from: entry(fromMode, fromId), to: entry(toMode, toId) }
  })
}

/** A path that is only marked with `git add -N` has nothing staged. Nor does one with an unresolved merge. */
export const readStaged = async (git: Git, commit: string | null): Promise<ReadonlyArray<IndexEdit>> => {
  const options = ["--cached", "--ita-invisible-in-index", "--diff-filter=u", ...RAW_DIFF]
  const output = await git(["diff-index", ...options, await treeOf(git, commit), "--"])
  return parseRawDiff(output).map(({ path, to }) => [path, to])
}

/** The commits that `tips` reach and `others` do not, newest first. Those that git has pruned are passed over. */
export const commitsIn = async (
  git: Git,
  tips: ReadonlyArray<string | null | undefined>,
  others: ReadonlyArray<string | null | undefined>,
): Promise<ReadonlyArray<string>> =>
  tips.some((tip) => tip && !others.includes(tip))
    ? linesOf(await git(["rev-list", "--topo-order", "--ignore-missing", "--stdin"], revisions(tips, others)))
    : []

/** As git reads them from its standard input. */
export const revisions = (
  tips: ReadonlyArray<string | null | undefined>,
  others: ReadonlyArray<string | null | undefined>,
): Buffer =>
  Buffer.from(
    [...tips.map((tip) => (tip ? `${tip}\n` : "")), ...others.map((other) => (other ? `^${other}\n` : ""))].join(""),
  )
