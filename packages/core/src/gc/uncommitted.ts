import { readdir } from "node:fs/promises"
import { join } from "node:path"
import { ABSENT, unless } from "../workspace/git/disk.ts"
import { splitRecords, toText } from "../workspace/git/paths.ts"
import type { Worktree } from "../workspace/worktrees/record.ts"
import { ask, gitWithoutFilters } from "../workspace/worktrees/userGit.ts"

/** Whether a worktree has commits that no ref reaches, and the paths that may differ from its HEAD. */
export const uncommitted = async (root: string, { base, subfolder }: Worktree, signal: AbortSignal) => {
  const git = await gitWithoutFilters(root, signal)
  const list = async (...args: ReadonlyArray<string>) => splitRecords(await git(args)).map(toText)
  const stray = await git([
    "rev-list",
    "--max-count=1",
    "HEAD",
    "--not",
    base,
    "--branches",
    "--tags",
    "--remotes",
    "--",
  ])
  const status = await list(
    "status",
    "--porcelain",
    "-z",
    "--no-renames",
    "--untracked-files=all",
    "--ignore-submodules=all",
  )
  const paths = status.map((record) => record.slice(3))
  // Git does not look at the files of a submodule that a snapshot filled in.
  for (const entry of await list("ls-files", "-z", "--stage")) {
    if (!entry.startsWith("160000 ")) continue
    const path = entry.slice(entry.indexOf("\t") + 1)
    if ((await unless(ABSENT, readdir(join(root, path))))?.length) paths.push(path)
  }
  // Nor at those of an ignored subfolder, which snapshots take as a project of its own.
  if (subfolder !== "" && (await ask(git, ["check-ignore", "--no-index", "--", `./${subfolder}`])))
    paths.push(`${subfolder}/`)
  return { detached: stray.length > 0, paths }
}

/** A worktree's ignored files. A folder that is ignored whole stands for what is in it. */
export const ignoredIn = async (root: string, signal: AbortSignal): Promise<ReadonlyArray<string>> => {
  const git = await gitWithoutFilters(root, signal)
  const listed = await git(["ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory"])
  return splitRecords(listed).map(toText)
}
