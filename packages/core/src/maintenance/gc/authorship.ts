import { join } from "node:path"
import { type BytePath, toText } from "../../files/paths.ts"
import { compare, type Difference } from "../../workspace/git/compare.ts"
import { type Change, withoutMarks } from "../../workspace/git/diff.ts"
import type { Job } from "../../workspace/git/job.ts"
import type { Store } from "../../workspace/git/Store.ts"
import { EMPTY_TREE, isMark } from "../../workspace/git/tree.ts"
import { SnapshotError, type Step } from "../../workspace/Snapshots.ts"
import { setupNote, versionsNote } from "../../workspace/worktrees/notes.ts"
import { committedIn } from "./uncommitted.ts"
import { presentVersion, versionOf } from "./versions.ts"

/*
 * Tells a person's work from all else, while a thread's log is still there to say. A version of a file is nobody's
 * if the folder began with it and it is still somewhere else, or if a setup or a run made it of nothing but such
 * versions. Any other is a person's.
 */

interface Recorded extends Step {
  /** Names what it overwrote, if that has to be kept. */
  readonly label: string
  readonly paths: ReadonlyArray<string>
}

/** How an isolated folder began, and where else those files may be. */
export interface Start {
  readonly snapshot: string
  /** The folder at its last merge that stands. */
  readonly merged: string | null
  /** The folders that it was copied from. */
  readonly sources: ReadonlyArray<string>
  /** The runs and merges of its family that changed other folders. */
  readonly otherRuns: ReadonlyArray<Step>
}

export interface FolderHistory {
  readonly start: Start | null
  /** Oldest first, of all the threads that share the folder. */
  readonly runs: ReadonlyArray<Recorded & { readonly isOwn: boolean; readonly isPrivate: boolean }>
  /** What the thread's restores overwrote, in whichever folder. */
  readonly saves: ReadonlyArray<Recorded & { readonly folder: string }>
}

/** A person's version that only a snapshot holds. */
export interface Overwritten {
  readonly id: string
  /** A path of its own, from the folder that is to keep it. */
  readonly path: BytePath
}

/** A snapshot that this store lacks vouches for nothing, and has nothing for it to lose. */
const differenceOf = (
  store: Store,
  step: Step,
  { signal, extend }: Job,
): Promise<Pick<Difference, "changes" | "from">> => {
  extend()
  return compare(store, step, signal).catch((error: unknown) =>
    error instanceof SnapshotError ? { changes: [], from: {} } : Promise.reject(error),
  )
}

const changesOf = async (store: Store, step: Step, job: Job): Promise<ReadonlyArray<Change>> =>
  (await differenceOf(store, step, job)).changes

const among = (changes: ReadonlyArray<Change>, paths: ReadonlyArray<string>): ReadonlyArray<Change> => {
  const wanted = new Set(paths)
  return changes.filter(({ path }) => wanted.has(toText(path)))
}

const versionsIn = (changes: ReadonlyArray<Change>): ReadonlyArray<string> =>
  changes.flatMap(({ path, to }) => (to === undefined ? [] : versionOf(path, to.id)))

const filesChangedBy = async (store: Store, step: Step, job: Job): Promise<ReadonlyArray<Change>> =>
  withoutMarks(await changesOf(store, step, job))

const isInAny = async (folders: ReadonlyArray<string>, path: BytePath, id: string): Promise<boolean> => {
  for (const folder of folders) if ((await presentVersion(folder, path)) === versionOf(path, id)) return true
  return false
}

/**
 * The versions that a merge has delivered, and those of the start that a commit, a source or another run still has.
 * A person who moves unfinished work into a fork may have cleared it from the source since.
 */
const heldElsewhere = async (store: Store, start: Start, committed: ReadonlySet<string>, job: Job) => {
  const { snapshot, merged, sources, otherRuns } = start
  const held = [...versionsIn(await filesChangedBy(store, { from: snapshot, to: merged ?? snapshot }, job))]
  const missing = new Set<string>()
  for (const { path, to } of await filesChangedBy(store, { from: EMPTY_TREE, to: snapshot }, job)) {
    if (to === undefined) continue
    job.extend()
    if (committed.has(to.id) || (await isInAny(sources, path, to.id))) held.push(versionOf(path, to.id))
    else missing.add(versionOf(path, to.id))
  }
  for (const run of otherRuns) {
    if (missing.size === 0) break
    for (const { path, from, to } of await filesChangedBy(store, run, job)) {
      const versions = [from, to].flatMap((entry) => (entry === undefined ? [] : versionOf(path, entry.id)))
      held.push(...versions.filter((version) => missing.delete(version)))
    }
  }
  return held
}

/** Gives the versions of the private folder that are nobody's, and those of a person's that were overwritten. */
export const traceAuthorship = async (store: Store, root: string, history: FolderHistory, job: Job) => {
  const noted = await versionsNote.read(root)
  const committed = await committedIn(root, job.signal)
  const held = history.start === null ? [] : await heldElsewhere(store, history.start, committed, job)
  const copies = new Set([...noted.copies, ...held])
  const ofRuns = new Set(noted.ofRuns)
  /** Also those that build on a person's. */
  const writtenByRuns = new Set<string>()
  const overwritten = new Map<string, Overwritten>()

  const isNobodys = (path: BytePath, id: string): boolean =>
    copies.has(versionOf(path, id)) || ofRuns.has(versionOf(path, id)) || committed.has(id)
  const keep = (label: string, path: BytePath, id: string): void => {
    if (!writtenByRuns.has(versionOf(path, id))) overwritten.set(versionOf(path, id), { id, path: join(label, path) })
  }

  const ofSetups: Array<Change> = []
  for (const step of (await setupNote.read(root)).steps) {
    for (const change of await filesChangedBy(store, step, job)) {
      const { path, from, to } = change
      const isOfCopy = from === undefined || copies.has(versionOf(path, from.id))
      if (isOfCopy && to !== undefined) copies.add(versionOf(path, to.id))
      ofSetups.push(change)
    }
  }

  for (const run of history.runs) {
    const { changes: all, from: start } = await differenceOf(store, run, job)
    const { disputed = [], presumed = [], movedIn = [] } = start.notes ?? {}
    const doubtful = new Set([...disputed, ...presumed, ...movedIn])
    const changes = among(withoutMarks(all), run.paths)
    // A new file may then be an ignored one that the run has moved.
    const tookIgnored = all.some(({ from, to }) => isMark(from) && !isMark(to))
    for (const { path, from, to } of run.isPrivate ? changes : []) {
      const isOfNothing = from === undefined ? !tookIgnored : isNobodys(path, from.id)
      if (isOfNothing && to !== undefined && !doubtful.has(path)) ofRuns.add(versionOf(path, to.id))
      if (!isOfNothing && from !== undefined && run.isOwn) keep(run.label, path, from.id)
    }
    for (const version of versionsIn(changes.filter(({ path }) => !doubtful.has(path)))) writtenByRuns.add(version)
  }

  // After the runs, since a setup may be given later than they ran.
  for (const { path, from } of ofSetups) {
    if (from !== undefined && !isNobodys(path, from.id)) keep("before-setup", path, from.id)
  }

  for (const save of history.saves) {
    for (const { path, from } of among(await changesOf(store, save, job), save.paths)) {
      if (from === undefined || isMark(from) || isNobodys(path, from.id)) continue
      if (!(await isInAny([save.folder], path, from.id))) keep(save.label, path, from.id)
    }
  }
  return { versions: { copies: [...copies], ofRuns: [...ofRuns] }, overwritten: [...overwritten.values()] }
}
