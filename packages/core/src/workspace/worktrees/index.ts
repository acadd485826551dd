import { mkdir, realpath, rm } from "node:fs/promises"
import { join, relative, resolve } from "node:path"
import * as Effect from "effect/Effect"
import { identity } from "effect/Function"
import { ABSENT, unless } from "../../files/disk.ts"
import { makeKeyedLock } from "../../keyedLock.ts"
import { runJob } from "../git/job.ts"
import { defaultLimits } from "../git/limits.ts"
import type { SnapshotError } from "../Snapshots.ts"
import { checkOut, checkOutAmong, leaveEmpty, register, trackIgnored } from "./checkout.ts"
import { copyIncluded } from "./include.ts"
import { removeNotes } from "./notes.ts"
import { privateFolder, readRecord, recordFile } from "./record.ts"
import { unregister } from "./remove.ts"
import { atCommit, commitOf, findSource } from "./source.ts"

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
export interface Locks {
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
