/** Tells whether removing a private folder would lose work that is nowhere else. */
import { existsSync } from "node:fs"
import { readdir, readFile, readlink } from "node:fs/promises"
import { join } from "node:path"
import { ABSENT, inspect, unless } from "../../files/disk.ts"
import { ancestors, type BytePath, fromText, splitRecords, toBytes, toText } from "../../files/paths.ts"
import { surveyOf } from "../../workspace/git/capture/Walker.ts"
import { defaultLimits } from "../../workspace/git/limits.ts"
import { objectId } from "../../workspace/git/objects.ts"
import { listNames } from "../../workspace/names.ts"
import { notProvided, versionsNote } from "../../workspace/worktrees/notes.ts"
import { readRecord, type Worktree } from "../../workspace/worktrees/record.ts"
import { ask, type Git, gitIn, gitWithoutFilters, LASTING_REFS, lockOn } from "../../workspace/worktrees/userGit.ts"

/** One content at one path of a folder. The id is git's. */
export const versionOf = (path: BytePath, id: string): string => `${id} ${path}`

/** What the folder has at the path now, unless that is something which no snapshot could hold. */
export const presentVersion = async (folder: string, path: BytePath): Promise<string | undefined> => {
  const absolute = join(fromText(folder), path)
  const stats = await inspect(absolute)
  const isHeld = stats?.isSymbolicLink() || (stats?.isFile() && stats.size <= defaultLimits.maxFileBytes)
  if (!isHeld) return undefined
  const content = await (stats?.isFile() ? readFile(toBytes(absolute)) : readlink(toBytes(absolute), "buffer"))
  return versionOf(path, objectId("blob", content))
}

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
const uncommitted = async (root: string, { subfolder }: Worktree, signal: AbortSignal) => {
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
const ignoredIn = async (root: string, signal: AbortSignal): Promise<ReadonlyArray<BytePath>> => {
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

/**
 * What may go with a folder. Each takes in those before it: files that are also somewhere else or that a setup made,
 * then the uncommitted work of runs, then ignored files, and then what a person wrote.
 */
export type Expendable = "copies" | "runs" | "ignored" | "anything"

const named = (paths: ReadonlyArray<BytePath>): string =>
  listNames([...new Set(paths.map((path) => toText(path).replace(/(^|\/)\.git\/.*/s, "$1.git")))].sort())

const hasGitFile = async (root: string): Promise<boolean> =>
  (await inspect(fromText(join(root, ".git"))))?.isFile() === true

/** Sorts files, by path from the top, by who wrote them. Snapshots cover only the subfolder. */
const byAuthor = async (root: string, subfolder: string, paths: ReadonlyArray<BytePath>, signal: AbortSignal) => {
  const sorted = { person: [] as BytePath[], runs: [] as BytePath[], ignored: [] as BytePath[] }
  if (paths.length === 0) return sorted
  const folder = join(root, subfolder)
  const prefix = subfolder === "" ? "" : `${fromText(subfolder)}/`
  const marks = existsSync(folder) ? (await surveyOf(folder, [join(root, "../..")], signal)).marks : new Map()
  const noted = await versionsNote.read(root)
  const [copies, ofRuns] = [new Set(noted.copies), new Set(noted.ofRuns)]

  const authorOf = async (path: BytePath): Promise<keyof typeof sorted | undefined> => {
    if (!path.startsWith(prefix)) return "person"
    const inside = path.slice(prefix.length)
    if ([inside, ...ancestors(inside)].some((part) => marks.has(part))) return "ignored"
    const version = (await presentVersion(folder, inside)) ?? ""
    if (copies.has(version)) return undefined
    return ofRuns.has(version) ? "runs" : "person"
  }
  // One at a time, since each is read whole.
  for (const path of paths) {
    signal.throwIfAborted()
    const author = await authorOf(path)
    if (author !== undefined) sorted[author].push(path)
  }
  return sorted
}

/** Why removing a private folder would lose more than is expendable, or `undefined` if it would not. */
export const reasonToKeep = async (
  root: string,
  expendable: Expendable,
  signal: AbortSignal,
): Promise<string | undefined> => {
  const worktree = await readRecord(root)
  // A lock also speaks for a folder that is away.
  const lock = worktree && (await lockOn(root, worktree))
  if (lock !== undefined) {
    return `Its worktree is locked${lock === "" ? "" : `: ${JSON.stringify(lock)}`}. Run git worktree unlock to let it go.`
  }
  if (expendable === "anything" || !existsSync(root)) return undefined

  const linked = worktree !== undefined && (await hasGitFile(root))
  const { detached, paths, staged } = linked
    ? await uncommitted(root, worktree, signal)
    : { detached: false, paths: [""], staged: [] }
  if (detached) return "It has commits that are on no branch. Give them a branch, or discard the folder."
  if (staged.length > 0) {
    return `It has staged changes that its files no longer have: ${named(staged)}. Commit them, or discard the folder.`
  }

  const remedy = `${linked ? "Commit" : "Move"} them, or discard the folder.`
  const files = await byAuthor(root, worktree?.subfolder ?? "", await notProvided(root, paths, signal), signal)
  if (files.person.length > 0) return `It has changes that a person may have made: ${named(files.person)}. ${remedy}`
  if (expendable === "ignored") return undefined
  const ignored = linked ? await notProvided(root, await ignoredIn(root, signal), signal) : files.ignored
  if (ignored.length > 0) {
    return `It has ignored files, which no checkpoint holds: ${named(ignored)}. Move them, or run heddle gc --ignored.`
  }
  if (expendable === "runs" || files.runs.length === 0) return undefined
  return `It has uncommitted work of its runs, which heddle gc will remove: ${named(files.runs)}.`
}
