import type { Worktree } from "./record.ts"
import { ask, type Git } from "./userGit.ts"

const MAX_NAME = 48

export const unusedBranch = async (git: Git, threadId: string): Promise<string> => {
  const refs = await git(["for-each-ref", "--format=%(refname:strip=2)", "refs/heads"])
  // Refs are files, and some disks do not tell cases apart.
  const taken = refs.toString().toLowerCase().split("\n")
  const words = threadId.toLowerCase().match(/[a-z0-9_]+/g) ?? ["fork"]
  // Git cannot have both a branch and a folder of branches by one name.
  const stem = `heddle${taken.includes("heddle") ? "-" : "/"}${words.join("-").slice(0, MAX_NAME)}`
  const isFree = (name: string) => !taken.some((other) => other === name || other.startsWith(`${name}/`))
  let name = stem
  for (let number = 2; !isFree(name); number++) name = `${stem}-${number}`
  return name
}

/** The refs that keep a commit. No HEAD is among them, since the next checkout moves it. */
export const LASTING_REFS = ["--branches", "--tags", "--remotes"]

/** Git itself refuses to delete a branch that is checked out elsewhere. */
export const deleteUnusedBranch = async (git: Git, { branch, base }: Worktree): Promise<void> => {
  const isReachedBy = async (...others: ReadonlyArray<string>) =>
    (await ask(git, ["rev-list", "--max-count=1", `refs/heads/${branch}`, "--not", ...others, "--"]))?.length === 0
  // Even without commits of its own, it may be the last ref to those that it began at.
  if ((await isReachedBy(base)) && (await isReachedBy(`--exclude=${branch}`, ...LASTING_REFS))) {
    await ask(git, ["branch", "--delete", "--force", "--", branch])
  }
}
