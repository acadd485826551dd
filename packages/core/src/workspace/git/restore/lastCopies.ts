import { type BytePath, toText } from "../../../files/paths.ts"
import type { RestorePlan } from "../../Snapshots.ts"
import type { Difference } from "../compare.ts"
import { type Change, withoutMarks } from "../diff.ts"
import { disappearanceIn } from "./leftOut.ts"

/** The files that the runs moved in, and those that later runs may have moved them on to. `undone` is newest first. */
const holdersOfMovedIn = (undone: ReadonlyArray<Difference>): ReadonlySet<BytePath> => {
  const holders = new Set<BytePath>()
  for (const { changes, to } of undone.toReversed()) {
    const undo = holders.size === 0 ? [] : withoutMarks(changes)
    if (undo.some(({ path, from }) => from === undefined && holders.has(path))) {
      for (const change of undo) if (change.to === undefined) holders.add(change.path)
    }
    for (const path of to.notes?.movedIn ?? []) holders.add(path)
  }
  return holders
}

/** Which of a restore's changes may take away the only copy of something that no snapshot held before the runs. */
export const lastCopiesAmong = (
  changes: ReadonlyArray<Change>,
  undone: ReadonlyArray<Difference>,
): NonNullable<RestorePlan["lastCopies"]> => {
  const pathsWhere = (holds: (change: Change) => boolean): ReadonlyArray<string> =>
    changes.flatMap((change) => (holds(change) ? toText(change.path) : []))
  const vanished = undone
    .map((difference) => disappearanceIn(difference.changes))
    .filter(({ gone }) => gone.length > 0)
    .map(({ gone, mayHold }) => ({
      paths: pathsWhere(({ path, from }) => from !== undefined && mayHold(path, from)),
      gone: gone.map(toText),
    }))
  const explained = new Set(vanished.flatMap(({ paths }) => paths))
  const holders = holdersOfMovedIn(undone)
  const others = pathsWhere(
    ({ path, from, to }) =>
      holders.has(path) && from !== undefined && from.id !== to?.id && !explained.has(toText(path)),
  )
  return [...vanished, { paths: others, gone: [] }].filter(({ paths }) => paths.length > 0)
}
