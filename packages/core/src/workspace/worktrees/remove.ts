import { existsSync } from "node:fs"
import { readdir, readFile, realpath, rm } from "node:fs/promises"
import { basename, dirname, join, resolve } from "node:path"
import { ABSENT, unless } from "../git/disk.ts"
import { deleteUnusedBranch } from "./branch.ts"
import type { Worktree } from "./record.ts"
import { gitIn } from "./userGit.ts"

/** Not `git worktree remove`, which refuses a half-made worktree, nor `prune`, which would also take the user's. */
export const unregister = async (root: string, worktree: Worktree, signal: AbortSignal): Promise<void> => {
  const { repository } = worktree
  if (!existsSync(repository)) return
  const parent = (await unless(ABSENT, realpath(dirname(root)))) ?? dirname(root)
  const registrations = join(repository, "worktrees")
  for (const name of (await unless(ABSENT, readdir(registrations))) ?? []) {
    const registration = join(registrations, name)
    const target = await unless(ABSENT, readFile(join(registration, "gitdir"), "utf8"))
    if (target !== undefined && resolve(registration, target.trimEnd()) === join(parent, basename(root), ".git")) {
      await rm(registration, { recursive: true, force: true })
    }
  }
  await deleteUnusedBranch(gitIn(repository, signal, { GIT_DIR: repository }), worktree)
}
