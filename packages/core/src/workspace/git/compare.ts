import { ancestors, type BytePath, parentOf } from "../../files/paths.ts"
import type { Step } from "../Snapshots.ts"
import { type Details, readDetails } from "./details.ts"
import { type Change, diffEachWithMarks, withoutMarks } from "./diff.ts"
import { readFolder } from "./editTree.ts"
import { LooseObjects } from "./objects.ts"
import type { Store } from "./Store.ts"
import { EMPTY_TREE, type Entry, inLayout, isFile, isMark, type Layout } from "./tree.ts"

/** A folder's permissions on each side, with `undefined` where there is no such folder. */
export interface FolderChange {
  readonly path: BytePath
  readonly from: number | undefined
  readonly to: number | undefined
}

/** All that differs between two snapshots. */
export interface Difference {
  /** As git sees them, marks included, with their permissions added. */
  readonly changes: ReadonlyArray<Change>
  /** The files of which only the permissions differ. */
  readonly permissions: ReadonlyArray<Change>
  readonly folders: ReadonlyArray<FolderChange>
  readonly from: Details
  readonly to: Details
}

/** The files that differ in any way, sorted by path. */
export const filesIn = ({ changes, permissions }: Difference): ReadonlyArray<Change> =>
  permissions.length === 0
    ? withoutMarks(changes)
    : [...withoutMarks(changes), ...permissions].sort((a, b) => (a.path < b.path ? -1 : 1))

const NONE: Difference = { changes: [], permissions: [], folders: [], from: {}, to: {} }

export const compare = async (store: Store, step: Step, signal: AbortSignal): Promise<Difference> =>
  (await compareEach(store, [step], signal))[0] ?? NONE

/** Everything in a snapshot, with marks and permissions. */
export const contentsOf = async (
  store: Store,
  snapshot: string,
  signal: AbortSignal,
): Promise<Map<BytePath, Entry>> => {
  const { changes } = await compare(store, { from: EMPTY_TREE, to: snapshot }, signal)
  const entries = new Map<BytePath, Entry>()
  for (const { path, to } of changes) if (to !== undefined) entries.set(path, to)
  return entries
}

/** It takes one git process for any number of steps. A step between equal snapshots is given no details. */
export const compareEach = async (
  store: Store,
  steps: ReadonlyArray<Step>,
  signal: AbortSignal,
): Promise<ReadonlyArray<Difference>> => {
  const objects = new LooseObjects(store.directory)
  const diffs = await diffEachWithMarks(store, steps, signal)
  const differences: Array<Difference> = []
  for (const [at, step] of steps.entries()) {
    signal.throwIfAborted()
    differences.push(step.from === step.to ? NONE : await differenceOf(objects, step, diffs[at] ?? []))
  }
  return differences
}

const differenceOf = async (objects: LooseObjects, step: Step, diff: ReadonlyArray<Change>): Promise<Difference> => {
  const [from, to] = [await readDetails(objects, step.from), await readDetails(objects, step.to)]
  const changes = diff.map(({ path, ...sides }) => ({
    path,
    from: inLayout(from.layout, path, sides.from),
    to: inLayout(to.layout, path, sides.to),
  }))
  if (from.layout === undefined || to.layout === undefined) {
    return { changes, permissions: [], folders: foldersEmptiedBy(changes), from, to }
  }

  const folders = differing(from.layout.folders, to.layout.folders)
  const suspects = new Set([
    ...folders.flatMap((folder) => (folder.from === undefined || folder.to === undefined ? [] : folder.path)),
    ...differing(from.layout.files, to.layout.files).map(({ path }) => parentOf(path)),
  ])
  const changed = new Set(suspects.size === 0 ? [] : changes.map(({ path }) => path))
  const permissions: Array<Change> = []
  for (const folder of suspects) {
    for (const [name, entry] of await readFolder(objects, step.to, folder)) {
      const path = folder === "" ? name : `${folder}/${name}`
      if (!isFile(entry) || changed.has(path)) continue
      const change = { path, from: inLayout(from.layout, path, entry), to: inLayout(to.layout, path, entry) }
      if (change.from?.permissions !== change.to?.permissions) permissions.push(change)
    }
  }

  // A folder that one side left out is unknown there, and so are those inside it.
  const marked = new Set(changes.flatMap(({ path, from, to }) => (isMark(from) || isMark(to) ? path : [])))
  const isKnown = ({ path }: FolderChange) => ![...ancestors(path), path].some((at) => marked.has(at))
  return { changes, permissions, folders: folders.filter(isKnown), from, to }
}

const differing = (from: Layout["folders"], to: Layout["folders"]): ReadonlyArray<FolderChange> => {
  if (from === to) return []
  const paths = new Set([...from.keys(), ...to.keys()])
  return [...paths].flatMap((path) =>
    from.get(path) === to.get(path) ? [] : { path, from: from.get(path), to: to.get(path) },
  )
}

/** Without layouts, a folder is taken to go with its last file. */
const foldersEmptiedBy = (changes: ReadonlyArray<Change>): ReadonlyArray<FolderChange> => {
  const removed = withoutMarks(changes).flatMap(({ path, to }) => (to === undefined ? ancestors(path) : []))
  return [...new Set(removed)].map((path) => ({ path, from: 0o755, to: undefined }))
}
