import { realpath } from "node:fs/promises"
import { dirname, relative } from "node:path"
import { ABSENT, unless } from "../../files/disk.ts"
import { fromText, toText } from "../../files/paths.ts"
import { repositoryAt } from "../git/ignore/repository.ts"
import { SnapshotError } from "../Snapshots.ts"
import type { Worktree } from "./record.ts"
import { ask, gitIn } from "./userGit.ts"

export interface Source extends Omit<Worktree, "branch"> {
  /** The top of the work tree that the folder lies in. */
  readonly top: string
}

/** The repository to branch from, if there is one with a commit, and git to do it. */
export const findSource = async (data: string, folder: string, signal: AbortSignal): Promise<Source | undefined> => {
  const real = await unless(ABSENT, realpath(folder))
  if (real === undefined) return undefined
  // A repository around the data folder has nothing to do with the private folders inside.
  const ceiling = await realpath(data)
  for (let top = real; top !== ceiling; top = dirname(top)) {
    const repository = await repositoryAt(fromText(top))
    if (repository !== undefined) {
      const base = await commitOf(top, "HEAD", signal)
      if (base === undefined) return undefined
      return { top, base, repository: await realpath(toText(repository.commonDir)), subfolder: relative(top, real) }
    }
    if (top === dirname(top)) break
  }
  return undefined
}

/** The commit that a branch, tag or other revision names in the work tree at `top`. */
export const commitOf = (top: string, revision: string, signal: AbortSignal): Promise<string | undefined> =>
  ask(gitIn(top, signal), ["rev-parse", "--verify", "--quiet", "--end-of-options", `${revision}^{commit}`]).then(
    (output) => output?.toString().trim(),
    // The one failure that `runGit` words itself is that git is not installed.
    (error: unknown) => (error instanceof SnapshotError ? undefined : Promise.reject(error)),
  )

/** The source at another commit, or at its HEAD still if the repository no longer has all of that one. */
export const atCommit = async (source: Source, commit: string | undefined, signal: AbortSignal): Promise<Source> => {
  if (commit === undefined || commit === source.base) return source
  const whole = await ask(gitIn(source.top, signal), [
    "rev-list",
    "--objects",
    "--quiet",
    "--max-count=1",
    commit,
    "--",
  ])
  return whole === undefined ? source : { ...source, base: commit }
}
