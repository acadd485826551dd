import { ancestors, type BytePath, inOrder, toText } from "../../files/paths.ts"
import type { FileMerge, MergeSides } from "../Snapshots.ts"
import { compare, contentsOf, filesIn } from "./compare.ts"
import { mergeEntry, type Reason } from "./mergeEntry.ts"
import { footprint } from "./restore/compose.ts"
import { revise } from "./revise.ts"
import type { Store } from "./Store.ts"
import { type Entry, identical, isMark, LEFT_OUT_FOLDER, same } from "./tree.ts"

/** Renames are not followed: one is a deletion and an addition. */
export const merge = async (store: Store, sides: MergeSides, signal: AbortSignal): Promise<FileMerge> => {
  const present = await contentsOf(store, sides.ours, signal)
  const isLeftOut = (path: BytePath): boolean =>
    isMark(present.get(path)) || ancestors(path).some((folder) => same(present.get(folder), LEFT_OUT_FOLDER))

  const edits = new Map<BytePath, Entry | undefined>()
  const reasons = new Map<BytePath, Reason>()
  const theirs = await compare(store, { from: sides.base, to: sides.theirs }, signal)
  for (const change of filesIn(theirs)) {
    const ours = present.get(change.path)
    const merged = isLeftOut(change.path) ? "not_captured" : await mergeEntry(store, [change], ours, signal)
    if (typeof merged === "string") reasons.set(change.path, merged)
    else if (!identical(merged, ours)) edits.set(change.path, merged)
  }

  const kept = footprint([...present.keys()].filter((path) => !edits.has(path)))
  for (const [path, entry] of edits) {
    if (entry !== undefined && kept.displaces(path)) reasons.set(path, "file_and_folder")
  }
  if (sides.oursWins) for (const path of reasons.keys()) edits.delete(path)
  else if (reasons.size > 0) {
    const sorted = inOrder(reasons)
    return { snapshot: sides.ours, conflicts: sorted.map(([path, reason]) => ({ path: toText(path), reason })) }
  }
  const newFolder = (path: BytePath) => theirs.to.layout?.folders.get(path)
  return {
    snapshot: await revise(store, sides.ours, { files: edits, folders: theirs.folders, newFolder }),
    conflicts: [],
  }
}
