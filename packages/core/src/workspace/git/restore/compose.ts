import { ancestors, type BytePath, parentOf } from "../../../files/paths.ts"
import type { Change } from "../diff.ts"
import { type Entry, same } from "../tree.ts"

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
