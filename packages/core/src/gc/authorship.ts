import { join } from "node:path"
import { compare, type Difference } from "../workspace/git/compare.ts"
import { type Change, withoutMarks } from "../workspace/git/diff.ts"
import type { Job } from "../workspace/git/job.ts"
import { type BytePath, toText } from "../workspace/git/paths.ts"
import type { Store } from "../workspace/git/Store.ts"
import { EMPTY_TREE, isMark } from "../workspace/git/tree.ts"
import { SnapshotError, type Step } from "../workspace/Snapshots.ts"
import { setupNote, versionsNote } from "../workspace/worktrees/notes.ts"
import { committedIn } from "./uncommitted.ts"
import { presentVersion, versionOf } from "./versions.ts"

/*
 * Tells a person's work from all else, while a thread's log is still there to say. A version of a file is nobody's
 * if the folder began with it, or if a setup or a run made it of nothing but such versions. Any other is a person's.
 */

interface Recorded extends Step {
  /** Names what it overwrote, if that has to be kept. */
  readonly label: string
  readonly paths: ReadonlyArray<string>
}

export interface FolderHistory {
  /** Snapshots of the private folder whose files are also somewhere else. */
  readonly copies: ReadonlyArray<string>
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

const copiesIn = async (store: Store, root: string, snapshots: ReadonlyArray<string>, job: Job) => {
  const copies = new Set((await versionsNote.read(root)).copies)
  for (const to of snapshots) {
    for (const version of versionsIn(withoutMarks(await changesOf(store, { from: EMPTY_TREE, to }, job)))) {
      copies.add(version)
    }
  }
  for (const step of (await setupNote.read(root)).steps) {
    const changes = withoutMarks(await changesOf(store, step, job))
    const ofCopies = changes.filter(({ path, from }) => from === undefined || copies.has(versionOf(path, from.id)))
    for (const version of versionsIn(ofCopies)) copies.add(version)
  }
  return copies
}

/** Gives the versions of the private folder that are nobody's, and those of a person's that were overwritten. */
export const traceAuthorship = async (store: Store, root: string, history: FolderHistory, job: Job) => {
  const copies = await copiesIn(store, root, history.copies, job)
  const ofRuns = new Set((await versionsNote.read(root)).ofRuns)
  /** Also those that build on a person's. */
  const writtenByRuns = new Set<string>()
  const overwritten = new Map<string, Overwritten>()
  let committed: Promise<ReadonlySet<string>> | undefined

  const isNobodys = async (path: BytePath, id: string): Promise<boolean> => {
    if (copies.has(versionOf(path, id)) || ofRuns.has(versionOf(path, id))) return true
    committed ??= committedIn(root, job.signal)
    return (await committed).has(id)
  }
  const keep = (label: string, path: BytePath, id: string): void => {
    if (!writtenByRuns.has(versionOf(path, id))) overwritten.set(versionOf(path, id), { id, path: join(label, path) })
  }

  for (const run of history.runs) {
    const { changes: all, from: start } = await differenceOf(store, run, job)
    const { disputed = [], presumed = [], movedIn = [] } = start.notes ?? {}
    const doubtful = new Set([...disputed, ...presumed, ...movedIn])
    const changes = among(withoutMarks(all), run.paths)
    // A new file may then be an ignored one that the run has moved.
    const tookIgnored = all.some(({ from, to }) => isMark(from) && !isMark(to))
    for (const { path, from, to } of run.isPrivate ? changes : []) {
      const isOfNothing = from === undefined ? !tookIgnored : await isNobodys(path, from.id)
      if (isOfNothing && to !== undefined && !doubtful.has(path)) ofRuns.add(versionOf(path, to.id))
      if (!isOfNothing && from !== undefined && run.isOwn) keep(run.label, path, from.id)
    }
    for (const version of versionsIn(changes.filter(({ path }) => !doubtful.has(path)))) writtenByRuns.add(version)
  }

  for (const save of history.saves) {
    for (const { path, from } of among(await changesOf(store, save, job), save.paths)) {
      if (from === undefined || isMark(from) || (await isNobodys(path, from.id))) continue
      if ((await presentVersion(save.folder, path)) !== versionOf(path, from.id)) keep(save.label, path, from.id)
    }
  }
  return { versions: { copies: [...copies], ofRuns: [...ofRuns] }, overwritten: [...overwritten.values()] }
}
