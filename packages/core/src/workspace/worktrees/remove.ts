import { existsSync } from "node:fs"
import { rm } from "node:fs/promises"
import { deleteUnusedBranch } from "./branch.ts"
import type { Worktree } from "./record.ts"
import { registrationsOf } from "./registration.ts"
import { gitIn } from "./userGit.ts"

/** Not `git worktree remove`, which refuses a half-made worktree, nor `prune`, which would also take the user's. */
export const unregister = async (root: string, worktree: Worktree, signal: AbortSignal): Promise<void> => {
  const { repository } = worktree
  if (!existsSync(repository)) return
  for (const registration of await registrationsOf(root, worktree))
    await rm(registration, { recursive: true, force: true })
  await deleteUnusedBranch(gitIn(repository, signal, { GIT_DIR: repository }), worktree)
}
