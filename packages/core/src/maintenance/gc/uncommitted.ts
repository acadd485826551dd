import { existsSync } from "node:fs"
import { readdir } from "node:fs/promises"
import { join } from "node:path"
import { ABSENT, inspect, unless } from "../../files/disk.ts"
import { type BytePath, fromText, splitRecords, toBytes, toText } from "../../files/paths.ts"
import { LASTING_REFS } from "../../workspace/worktrees/branch.ts"
import { readRecord, type Worktree } from "../../workspace/worktrees/record.ts"
import { ask, type Git, gitIn, gitWithoutFilters } from "../../workspace/worktrees/userGit.ts"

const PATHS_PER_COMMAND = 100

/** The files marked assume-unchanged or skip-worktree that may differ from the index. `git status` passes them over. */
const hiddenEdits = async (git: Git, root: string): Promise<ReadonlyArray<BytePath>> => {
  const edited: Array<BytePath> = []
  const files: Array<{ readonly path: BytePath; readonly id: string }> = []
  for (const entry of splitRecords(await git(["ls-files", "-z", "--stage", "-v"]))) {
    const [, id, path] = /^[Sa-z] (?!160000)\d+ (\w+) \d\t(.*)$/s.exec(entry) ?? []
    if (id === undefined || path === undefined) continue
    const stats = await inspect(join(fromText(root), path))
    // An absent one, as in a sparse checkout, has nothing to lose.
    if (stats?.isFile()) files.push({ path, id })
    else if (stats !== undefined) edited.push(path)
  }
  for (let at = 0; at < files.length; at += PATHS_PER_COMMAND) {
    const batch = files.slice(at, at + PATHS_PER_COMMAND)
    const ids = (await ask(git, ["hash-object", "--", ...batch.map(({ path }) => toText(path))]))
      ?.toString()
      .split("\n")
    edited.push(...batch.flatMap(({ path, id }, index) => (ids?.[index] === id ? [] : path)))
  }
  return edited
}

/**
 * Whether a worktree has commits that no ref reaches, the paths that may differ from its HEAD, and those with a
 * version that only its index holds.
 */
export const uncommitted = async (root: string, { subfolder }: Worktree, signal: AbortSignal) => {
  const git = await gitWithoutFilters(root, signal)
  const list = async (...args: ReadonlyArray<string>) => splitRecords(await git(args))
  const stray = await git(["rev-list", "--max-count=1", "HEAD", "--not", ...LASTING_REFS, "--"])
  const status = await list(
    "status",
    "--porcelain",
    "-z",
    "--no-renames",
    "--untracked-files=all",
    "--ignore-submodules=all",
  )
  const hidden = new Set(await hiddenEdits(git, root))
  const staged = status
    .filter((record) => /^[AMT][MDT]/.test(record) || (/^[AMT]/.test(record) && hidden.has(record.slice(3))))
    .map((record) => record.slice(3))
  const paths = [...new Set([...status.map((record) => record.slice(3)), ...hidden])]
  // Git does not look at the files of a submodule that a snapshot filled in.
  for (const entry of await list("ls-files", "-z", "--stage")) {
    if (!entry.startsWith("160000 ")) continue
    const path = entry.slice(entry.indexOf("\t") + 1)
    if ((await unless(ABSENT, readdir(toBytes(join(fromText(root), path)))))?.length) paths.push(path)
  }
  // Nor at those of an ignored subfolder, which snapshots take as a project of its own.
  if (subfolder !== "" && (await ask(git, ["check-ignore", "--no-index", "--", `./${subfolder}`])))
    paths.push(fromText(subfolder))
  return { detached: stray.length > 0, paths, staged }
}

/** A worktree's ignored files. A folder that is ignored whole stands for what is in it. */
export const ignoredIn = async (root: string, signal: AbortSignal): Promise<ReadonlyArray<BytePath>> => {
  const git = await gitWithoutFilters(root, signal)
  const listed = await git(["ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory"])
  return splitRecords(listed)
}

/** The ids of the contents in the commit that a worktree began at, and in later ones. A plain folder has none. */
export const committedIn = async (root: string, signal: AbortSignal): Promise<ReadonlySet<string>> => {
  const worktree = await readRecord(root)
  if (worktree === undefined || !existsSync(join(root, ".git"))) return new Set()
  const list = (...revisions: ReadonlyArray<string>) =>
    ask(gitIn(root, signal), ["rev-list", "--objects", "--no-object-names", ...revisions, "--"])
  const listed = [await list("--max-count=1", worktree.base), await list("HEAD", "--branches", "--not", worktree.base)]
  return new Set(listed.flatMap((ids) => ids?.toString().split("\n") ?? []))
}
