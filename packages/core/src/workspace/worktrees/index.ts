/**
 * Makes, fills and removes the folder of an isolated thread, which is a git worktree if its source has a repository.
 */
import { constants, existsSync, type Stats } from "node:fs"
import { chmod, copyFile, mkdir, readdir, realpath, rm } from "node:fs/promises"
import { join, relative, resolve } from "node:path"
import * as Effect from "effect/Effect"
import { identity } from "effect/Function"
import { ABSENT, inBatches, inspect, UNREADABLE, unless } from "../../files/disk.ts"
import { ancestors, type BytePath, fromText, joinRecords, splitRecords, toBytes } from "../../files/paths.ts"
import { makeKeyedLock } from "../../keyedLock.ts"
import { surveyOf } from "../git/capture/Walker.ts"
import { readIfAny } from "../git/ignore/repository.ts"
import { ignores, noRules, parsePatterns, withFile } from "../git/ignore/rules.ts"
import { runJob } from "../git/job.ts"
import { defaultLimits } from "../git/limits.ts"
import { syncWritten } from "../git/restore/apply.ts"
import type { SnapshotError } from "../Snapshots.ts"
import { noteProvided, removeNotes, stampFiles } from "./notes.ts"
import { privateFolder, readRecord, recordFile, type Worktree, writeRecord } from "./record.ts"
import {
  ask,
  atCommit,
  commitOf,
  deleteUnusedBranch,
  findSource,
  type Git,
  gitIn,
  gitWithoutFilters,
  registrationsOf,
  type Source,
  unusedBranch,
} from "./userGit.ts"

/** Adds a worktree without files, and gives its branch. */
const register = async (root: string, threadId: string, source: Source, signal: AbortSignal) => {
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
const leaveEmpty = async (root: string, signal: AbortSignal): Promise<boolean> => {
  const git = gitIn(root, signal)
  if (await isSparse(git)) return false
  await git(["read-tree", "HEAD"])
  return true
}

/** Checks out those of the paths that the commit has, such as a file that is too large for a snapshot. */
const checkOutAmong = async (root: string, paths: ReadonlyArray<string>, signal: AbortSignal): Promise<void> => {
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

const checkOut = async (root: string, subfolder: string, signal: AbortSignal): Promise<void> => {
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
const trackIgnored = async (root: string, subfolder: string, signal: AbortSignal): Promise<void> => {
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

/** The ignored files under `top` that its `.worktreeinclude` names. No link, `.git` or data folder is entered. */
const includedFiles = async (top: string, dataFolders: ReadonlyArray<string>, signal: AbortSignal) => {
  const base = fromText(top)
  const content = await readIfAny(join(base, ".worktreeinclude"))
  if (content === undefined) return []
  const rules = withFile(noRules, base, { patterns: parsePatterns(content.toString("latin1"), false), digest: "" })
  // As in a .gitignore, what matches a folder matches all that is in it.
  const matches = (path: BytePath, isFolder: boolean) =>
    ignores(rules, join(base, path), isFolder) ||
    ancestors(path).some((folder) => ignores(rules, join(base, folder), true))

  const excluded = await Promise.all(dataFolders.map(async (data) => fromText(await realpath(data))))
  const queue = [...(await surveyOf(top, dataFolders, signal)).marks.keys()]
  const files: Array<BytePath> = []
  await inBatches(queue, signal, async (path) => {
    const absolute = join(base, path)
    const stats = await inspect(absolute)
    if (stats?.isFile() && matches(path, false)) files.push(path)
    if (!stats?.isDirectory() || excluded.includes(absolute)) return
    const listing = readdir(toBytes(absolute), { encoding: "buffer", withFileTypes: true })
    for (const entry of (await unless(matches(path, true) ? ABSENT : [...ABSENT, ...UNREADABLE], listing)) ?? []) {
      const name = entry.name.toString("latin1")
      if (name !== ".git" && (entry.isDirectory() || matches(join(path, name), false))) queue.push(join(path, name))
    }
  })
  return files.sort()
}

/** The owner must be able to fill the folder, and later to remove it. */
const folderMode = (original: Stats | undefined): number => ((original?.mode ?? 0) & 0o777) | 0o700

/** False if something is at the path already, or stands in its way. */
const copyIfFree = async (from: BytePath, to: BytePath, path: BytePath): Promise<boolean> => {
  for (const folder of ancestors(path)) {
    const present = await inspect(join(to, folder))
    if (present?.isDirectory() === false) return false
    if (present !== undefined) continue
    await mkdir(toBytes(join(to, folder)), 0o700)
    await chmod(toBytes(join(to, folder)), folderMode(await inspect(join(from, folder))))
  }
  if ((await inspect(join(to, path))) !== undefined) return false
  const flags = constants.COPYFILE_EXCL | constants.COPYFILE_FICLONE
  await copyFile(toBytes(join(from, path)), toBytes(join(to, path)), flags)
  return true
}

/** Copies what the `.worktreeinclude` at `top` names into a private folder, with its modes. Gives how many files. */
const copyIncluded = async (
  top: string,
  root: string,
  dataFolders: ReadonlyArray<string>,
  signal: AbortSignal,
): Promise<number> => {
  const copied: Array<BytePath> = []
  for (const path of await includedFiles(top, dataFolders, signal)) {
    signal.throwIfAborted()
    if (await copyIfFree(fromText(top), fromText(root), path)) copied.push(path)
  }
  if (copied.length > 0) await noteProvided(root, new Map(), await stampFiles(root, copied, signal))
  return copied.length
}

/** Not `git worktree remove`, which refuses a half-made worktree, nor `prune`, which would also take the user's. */
const unregister = async (root: string, worktree: Worktree, signal: AbortSignal): Promise<void> => {
  const { repository } = worktree
  if (!existsSync(repository)) return
  for (const registration of await registrationsOf(root, worktree))
    await rm(registration, { recursive: true, force: true })
  await deleteUnusedBranch(gitIn(repository, signal, { GIT_DIR: repository }), worktree)
}

export interface IsolatedFolder {
  /** The thread's private folder. */
  readonly root: string
  /** Where the agent works: the part of `root` that matches the source folder. */
  readonly folder: string
  /** Null for a plain folder. */
  readonly branch: string | null
  /** The commit that the branch starts at. */
  readonly base: string | null
  /** It has no files yet. Otherwise it has those of `base`. */
  readonly isEmpty: boolean
  /** The part of the source that matches `root`. */
  readonly sourceTop: string
}

export type Guard = <A>(work: Effect.Effect<A, SnapshotError>) => Effect.Effect<A, SnapshotError>

/** They keep other processes out. */
interface Locks {
  /** Runs a change to a repository's worktrees. */
  readonly inRepository: (repository: string) => Guard
  /** Runs a step for as long as the folder is this process's to change. */
  readonly whileHeld: Guard
}

const ALONE: Locks = { inRepository: () => identity, whileHeld: identity }

interface Owner {
  readonly data: string
  readonly threadId: string
  readonly locks?: Locks
}

const folderLock = makeKeyedLock()
/** Git fails when it meets a worktree that another git is still adding, and two forks could pick one name. */
const repositoryLock = makeKeyedLock()

const inRepository = <A>(repository: string, locks: Locks, work: Effect.Effect<A, SnapshotError>) =>
  repositoryLock(repository)(locks.inRepository(repository)(work))

const jobs =
  (action: string, { whileHeld }: Locks = ALONE) =>
  <A>(work: (signal: AbortSignal) => Promise<A>) =>
    whileHeld(runJob(action, defaultLimits.timeoutMs, ({ signal }) => work(signal)))

const clear = (root: string, locks: Locks): Effect.Effect<void, SnapshotError> =>
  Effect.gen(function* () {
    const job = jobs(`remove ${root}`, locks)
    const worktree = yield* job(() => readRecord(root))
    yield* job(() => rm(root, { recursive: true, force: true }))
    if (worktree)
      yield* inRepository(
        worktree.repository,
        locks,
        job((signal) => unregister(root, worktree, signal)),
      )
    yield* job(() => removeNotes(root))
    yield* job(() => rm(recordFile(root), { force: true }))
  })

/** The commit that a revision names in the repository around a folder. */
export const findCommit = (
  data: string,
  folder: string,
  revision: string,
): Effect.Effect<string | undefined, SnapshotError> =>
  jobs(`look up ${revision} in ${folder}`)(async (signal) => {
    const source = await findSource(data, folder, signal)
    return source && commitOf(source.top, revision, signal)
  })

/**
 * A worktree at the commit, or at the source's HEAD if none is given or it has gone. Outside of a repository, or
 * for a null commit, it is an empty folder. It replaces whatever the thread's folder held. With `mayBeEmpty`,
 * a worktree is left without files if a snapshot can give it all of them.
 */
export const createIsolatedFolder = (
  request: Owner & {
    readonly sourceFolder: string
    readonly commit?: string | null | undefined
    readonly mayBeEmpty?: boolean
  },
): Effect.Effect<IsolatedFolder, SnapshotError> => {
  const { data, threadId, sourceFolder, commit, mayBeEmpty = false, locks = ALONE } = request
  const root = privateFolder(resolve(data), threadId)
  const job = jobs(`make an isolated copy of ${sourceFolder}`, locks)
  return Effect.gen(function* () {
    yield* clear(root, locks)
    yield* job(() => mkdir(root, { recursive: true, mode: 0o700 }))
    const found = yield* job((signal) => findSource(data, sourceFolder, signal))
    if (found === undefined || commit === null)
      return { root, folder: root, branch: null, base: null, isEmpty: true, sourceTop: sourceFolder }
    const source = yield* job((signal) => atCommit(found, commit, signal))
    const branch = yield* inRepository(
      source.repository,
      locks,
      job((signal) => register(root, threadId, source, signal)),
    )
    const isEmpty = mayBeEmpty && source.subfolder === "" && (yield* job((signal) => leaveEmpty(root, signal)))
    if (!isEmpty) yield* job((signal) => checkOut(root, source.subfolder, signal))
    return { root, folder: join(root, source.subfolder), branch, base: source.base, isEmpty, sourceTop: source.top }
  }).pipe(
    Effect.onError(() => Effect.ignore(clear(root, locks))),
    folderLock(root),
  )
}

/**
 * For a folder just filled from a snapshot. An ignored file is there only because the source tracks it, and unless
 * the worktree does too, no snapshot would hold its edits.
 */
export const trackCopiedFiles = ({ root, folder, branch }: IsolatedFolder): Effect.Effect<void, SnapshotError> =>
  branch === null
    ? Effect.void
    : jobs(`track the files in ${folder}`)((signal) => trackIgnored(root, relative(root, folder), signal))

/** For a worktree that a snapshot has filled: gives it the committed version of what the snapshot left out. */
export const checkOutLeftOut = (
  { root, branch }: IsolatedFolder,
  paths: ReadonlyArray<string>,
): Effect.Effect<void, SnapshotError> =>
  branch === null || paths.length === 0
    ? Effect.void
    : jobs(`check out the large files in ${root}`)((signal) => checkOutAmong(root, paths, signal))

/** Copies the ignored files that the source's `.worktreeinclude` names, and gives their number. */
export const includeFiles = (
  { root, sourceTop }: IsolatedFolder,
  dataFolders: ReadonlyArray<string>,
): Effect.Effect<number, SnapshotError> =>
  jobs(`copy the files that .worktreeinclude names in ${sourceTop}`)(async (signal) => {
    const top = await unless(ABSENT, realpath(sourceTop))
    return top === undefined ? 0 : copyIncluded(top, root, dataFolders, signal)
  })

/** Removes a private folder and its worktree's registration. The branch stays if commits need it. */
export const removePrivateFolder = (root: string, locks = ALONE): Effect.Effect<void, SnapshotError> =>
  folderLock(root)(clear(root, locks))

export const removeIsolatedFolder = ({ data, threadId, locks }: Owner): Effect.Effect<void, SnapshotError> =>
  removePrivateFolder(privateFolder(resolve(data), threadId), locks)
