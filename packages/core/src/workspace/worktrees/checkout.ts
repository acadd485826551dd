import { mkdir, rm } from "node:fs/promises"
import { join } from "node:path"
import { inspect } from "../../files/disk.ts"
import { fromText, joinRecords, splitRecords } from "../../files/paths.ts"
import { syncWritten } from "../git/restore/sync.ts"
import { unusedBranch } from "./branch.ts"
import { writeRecord } from "./record.ts"
import type { Source } from "./source.ts"
import { ask, type Git, gitIn, gitWithoutFilters } from "./userGit.ts"

/** Adds a worktree without files, and gives its branch. */
export const register = async (root: string, threadId: string, source: Source, signal: AbortSignal) => {
  const { top, ...origin } = source
  const git = gitIn(top, signal)
  const branch = await unusedBranch(git, threadId)
  await writeRecord(root, { ...origin, branch })
  await git(["worktree", "add", "--no-checkout", "-b", branch, "--", root, source.base])
  return branch
}

const isSparse = async (git: Git): Promise<boolean> =>
  `${await ask(git, ["config", "--bool", "core.sparseCheckout"])}`.trim() === "true"

/** Fills the index alone, for a worktree whose files come from a snapshot. False if git must choose which it gets. */
export const leaveEmpty = async (root: string, signal: AbortSignal): Promise<boolean> => {
  const git = gitIn(root, signal)
  if (await isSparse(git)) return false
  await git(["read-tree", "HEAD"])
  return true
}

/** Checks out those of the paths that the commit has, such as a file that is too large for a snapshot. */
export const checkOutAmong = async (root: string, paths: ReadonlyArray<string>, signal: AbortSignal): Promise<void> => {
  const tracked = new Set(splitRecords(await gitIn(root, signal)(["ls-files", "-z"])))
  const wanted = paths.map(fromText).filter((path) => tracked.has(path))
  if (wanted.length === 0) return
  await (await gitWithoutFilters(root, signal))(["checkout-index", "-z", "--stdin"], joinRecords(wanted))
  await syncWritten(
    fromText(root),
    wanted.map((path) => ({ path })),
    [],
    signal,
  )
}

export const checkOut = async (root: string, subfolder: string, signal: AbortSignal): Promise<void> => {
  const git = await gitWithoutFilters(root, signal)
  await git(["read-tree", "--reset", "-u", "HEAD"])

  // Git takes a file whose size is not the index's for modified, though it may differ only by its line endings or
  // a filter. An entry that is put in again has no size. "H" leaves out those that a sparse checkout skips.
  const entries = splitRecords(await git(["ls-files", "-z", "--stage", "-t"]))
  const present = entries.flatMap((entry) => (entry.startsWith("H ") ? entry.slice(2) : []))
  await git(["update-index", "-z", "--index-info"], joinRecords(present))

  // Git does not sync what it checks out, and after a power cut the thread would have a folder of empty files.
  const paths = present.map((entry) => ({ path: entry.slice(entry.indexOf("\t") + 1) }))
  await syncWritten(fromText(root), paths, [], signal)

  // The commit may lack the subfolder, or have a link there, which would lead the agent out of its worktree.
  let folder = root
  for (const name of subfolder.split("/")) {
    folder = join(folder, name)
    if ((await inspect(fromText(folder)))?.isDirectory()) continue
    await rm(folder, { force: true })
    await mkdir(folder)
  }
}

/** Makes git track the ignored files in the subfolder, without staging their contents. */
export const trackIgnored = async (root: string, subfolder: string, signal: AbortSignal): Promise<void> => {
  const git = await gitWithoutFilters(root, signal)
  // Snapshots take an ignored subfolder as a project of its own, so its files need no mark.
  if (subfolder !== "" && (await ask(git, ["check-ignore", "--no-index", "--", `./${subfolder}`]))) return
  const literally: Git = (args, input) => git(["--literal-pathspecs", ...args], input)
  const paths = await literally([
    "ls-files",
    "-z",
    "--others",
    "--ignored",
    "--exclude-standard",
    "--",
    `./${subfolder}`,
  ])
  if (paths.length === 0) return
  // Only where it is needed, since older versions of git lack the option.
  const sparse = (await isSparse(git)) ? ["--sparse"] : []
  await literally(
    ["add", "--intent-to-add", "--force", ...sparse, "--pathspec-from-file=-", "--pathspec-file-nul"],
    paths,
  )
}
