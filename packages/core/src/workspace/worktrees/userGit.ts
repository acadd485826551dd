/** Git in a user's own repository: its commits, its branches and its list of worktrees. */
import { readdir, readFile, realpath } from "node:fs/promises"
import { homedir } from "node:os"
import { basename, dirname, join, relative, resolve } from "node:path"
import { ABSENT, unless } from "../../files/disk.ts"
import { fromText, splitRecords, toText } from "../../files/paths.ts"
import { repositoryAt } from "../git/ignore/repository.ts"
import { GitFailed, runGit } from "../git/process.ts"
import { SnapshotError } from "../Snapshots.ts"
import type { Worktree } from "./record.ts"

export type Git = (args: ReadonlyArray<string>, input?: Buffer) => Promise<Buffer>

/** No hook, monitor or fetch runs, and nothing happens inside submodules. */
const INERT = [
  "core.hooksPath=/dev/null",
  "core.fsmonitor=",
  "protocol.allow=never",
  "submodule.recurse=false",
].flatMap((setting) => ["-c", setting])

/** Git in a repository of the user's, with their config, which says how its files are checked out. */
export const gitIn =
  (cwd: string, signal: AbortSignal, extraEnv: Readonly<Record<string, string>> = {}): Git =>
  (args, input) => {
    const env = { HOME: homedir(), XDG_CONFIG_HOME: process.env.XDG_CONFIG_HOME, GIT_OPTIONAL_LOCKS: "0", ...extraEnv }
    return runGit({ args: [...INERT, ...args], cwd, env, input, signal })
  }

/** The output of a command whose refusal is an answer, or `undefined` then. */
export const ask = (git: Git, args: ReadonlyArray<string>): Promise<Buffer | undefined> =>
  git(args).catch((error: unknown) => (error instanceof GitFailed ? undefined : Promise.reject(error)))

/** For commands that read or write files. A filter is the user's program, and may want a key or the network. */
export const gitWithoutFilters = async (cwd: string, signal: AbortSignal): Promise<Git> => {
  const found = await ask(gitIn(cwd, signal), ["config", "-z", "--name-only", "--get-regexp", "^filter\\."])
  const keys = found ? splitRecords(found).map(toText) : []
  const overrides = keys.flatMap((key, at) => [
    [`GIT_CONFIG_KEY_${at}`, key],
    [`GIT_CONFIG_VALUE_${at}`, ""],
  ])
  return gitIn(cwd, signal, { GIT_CONFIG_COUNT: `${keys.length}`, ...Object.fromEntries(overrides) })
}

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

/** The repository's folders that name `root` as their worktree, which need not exist. */
export const registrationsOf = async (root: string, { repository }: Worktree): Promise<ReadonlyArray<string>> => {
  const parent = (await unless(ABSENT, realpath(dirname(root)))) ?? dirname(root)
  const registrations = join(repository, "worktrees")
  const found = []
  for (const name of (await unless(ABSENT, readdir(registrations))) ?? []) {
    const registration = join(registrations, name)
    const target = await unless(ABSENT, readFile(join(registration, "gitdir"), "utf8"))
    if (target !== undefined && resolve(registration, target.trimEnd()) === join(parent, basename(root), ".git")) {
      found.push(registration)
    }
  }
  return found
}

/** The reason given to `git worktree lock`, which may be empty, or `undefined` if nobody has locked it. */
export const lockOn = async (root: string, worktree: Worktree): Promise<string | undefined> => {
  // Once the data folder has moved, only the worktree knows its registration.
  const own = await repositoryAt(fromText(root))
  for (const registration of [...(await registrationsOf(root, worktree)), ...(own ? [toText(own.gitDir)] : [])]) {
    const reason = (await unless(ABSENT, readFile(join(registration, "locked"), "utf8")))?.trim()
    // Git locks a worktree while adding it, and a crash leaves that lock behind.
    if (reason !== undefined && reason !== "initializing") return reason
  }
  return undefined
}
