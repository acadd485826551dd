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

/** Git itself refuses to delete a branch that is checked out elsewhere. */
export const deleteUnusedBranch = async (git: Git, { branch, base }: Worktree): Promise<void> => {
  const own = await ask(git, ["rev-list", "--max-count=1", `${base}..refs/heads/${branch}`, "--"])
  if (own?.length === 0) await ask(git, ["branch", "--delete", "--force", "--", branch])
}
