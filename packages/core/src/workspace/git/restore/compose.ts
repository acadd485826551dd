/** Adds up the changes of several steps path by path, with the files that a snapshot left out. */
import { ancestors, type BytePath, parentOf } from "../../../files/paths.ts"
import { type Change, withoutMarks } from "../diff.ts"
import { type Entry, isMark, LEFT_OUT_FILE, LEFT_OUT_FOLDER, same } from "../tree.ts"

export interface Move extends Change {
  /** The step's first snapshot left the path out, so `from` is a guess, and the file may as well be missing. */
  readonly unseen?: boolean
}

/** What a series of steps does to one path. */
export interface Outcome {
  /** What the first step to touch the path takes it to be. */
  readonly expected: Entry | undefined
  /** Whether finding nothing there is just as expected. */
  readonly mayBeMissing: boolean
  readonly wanted: Entry | undefined
  /** Someone changed the path between two of the steps. */
  readonly interrupted: boolean
  /** The steps' changes in order, unless one of them is a guess or another path takes this one's place. */
  readonly moves: ReadonlyArray<Move> | undefined
}

export const compose = (steps: ReadonlyArray<ReadonlyArray<Move>>): Map<BytePath, Outcome> => {
  const outcomes = new Map<BytePath, Outcome>()
  for (const changes of steps) {
    for (const move of changes) {
      const { path, from, to, unseen = false } = move
      const before = outcomes.get(path) ?? {
        expected: from,
        mayBeMissing: unseen,
        wanted: from,
        interrupted: false,
        moves: [],
      }
      const follows = same(before.wanted, from) || (unseen && before.wanted === undefined)
      const moves = unseen ? undefined : before.moves?.concat(move)
      outcomes.set(path, { ...before, wanted: to, interrupted: before.interrupted || !follows, moves })
    }
    if (steps.length === 1) break
    // An earlier step's file where this one needs a folder, or the reverse, was replaced between them.
    const written = footprint(changes.flatMap(({ path, to }) => (to ? path : [])))
    for (const [path, outcome] of outcomes) {
      if (outcome.wanted && written.displaces(path)) {
        outcomes.set(path, { ...outcome, wanted: undefined, interrupted: true, moves: undefined })
      }
    }
  }
  return outcomes
}

/** The room that some files take up. */
export const footprint = (paths: ReadonlyArray<BytePath>) => {
  const files = new Set(paths)
  const parents = new Set(paths.map(parentOf))
  const folders = new Set([...parents].flatMap((parent) => ancestors(`${parent}/`)))
  /** Whether `path` lies in a folder that has to become one of the files. */
  const buries = (path: BytePath) => ancestors(path).some((folder) => files.has(folder))
  return {
    buries,
    /** Whether `path` is one of the files, or a folder on the way to one. */
    reaches: (path: BytePath) => files.has(path) || folders.has(path),
    /** Whether another file at `path` would have to go. */
    displaces: (path: BytePath) => folders.has(path) || buries(path),
  }
}

/** Whether a path lies in a folder that the step's first snapshot left out. */
const inLeftOutFolder = (changes: ReadonlyArray<Change>): ((path: BytePath) => boolean) => {
  const folders = new Set(changes.flatMap(({ path, from }) => (same(from, LEFT_OUT_FOLDER) ? path : [])))
  return (path) => ancestors(path).some((folder) => folders.has(folder))
}

/** A step's changes, and the files that only its second snapshot could see. Those are taken to be unchanged. */
export const movesOf = (changes: ReadonlyArray<Change>): Array<Move> => {
  if (!changes.some(({ from }) => isMark(from))) return withoutMarks(changes)
  const isHidden = inLeftOutFolder(changes)
  const unseen = changes.filter(
    ({ path, from, to }) => to && !isMark(to) && (same(from, LEFT_OUT_FILE) || isHidden(path)),
  )
  return [...withoutMarks(changes), ...unseen.map(({ path, to }) => ({ path, from: to, to, unseen: true }))]
}

/** Left-out paths that went during a run, and the files that it added. No snapshot can tell if they were moved there. */
export interface Disappearance {
  readonly gone: ReadonlyArray<BytePath>
  /** Whether a file is one of those added, by its path or, as it may have moved on, by its content. */
  readonly mayHold: (path: BytePath, entry: Entry) => boolean
}

/** `undo` leads from the end of the run to its start. */
export const disappearanceIn = (undo: ReadonlyArray<Change>): Disappearance => {
  const isHidden = inLeftOutFolder(undo)
  const filled = new Set(undo.flatMap(({ path, from }) => (from ? ancestors(path) : [])))
  // A mark also goes when its path stops being ignored, or when the folder around it starts to be.
  const remains = ({ path, from, to }: Change) =>
    isHidden(path) || (same(to, LEFT_OUT_FOLDER) ? filled.has(path) : from !== undefined && !isMark(from))
  const gone = undo.flatMap((change) => (isMark(change.to) && !remains(change) ? change.path : []))

  const added = gone.length === 0 ? [] : withoutMarks(undo).filter(({ to }) => to === undefined)
  const paths = new Set(added.map(({ path }) => path))
  const ids = new Set(added.map(({ from }) => from?.id))
  return { gone, mayHold: (path, { id }) => paths.has(path) || ids.has(id) }
}
