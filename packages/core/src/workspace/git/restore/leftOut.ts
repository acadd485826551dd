import { ancestors, type BytePath } from "../../../files/paths.ts"
import { type Change, withoutMarks } from "../diff.ts"
import { type Entry, isMark, LEFT_OUT_FILE, LEFT_OUT_FOLDER, same } from "../tree.ts"
import type { Move } from "./compose.ts"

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
