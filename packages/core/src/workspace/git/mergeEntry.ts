import type { Unmerged } from "../Snapshots.ts"
import type { Change } from "./diff.ts"
import { withPermissions } from "./layout.ts"
import { mergeLines } from "./mergeLines.ts"
import type { Store } from "./Store.ts"
import { type Entry, isMark, SYMLINK, same } from "./tree.ts"

export type Reason = Unmerged["reason"]

/** The value of the one side that changed it, or undefined if both did, differently. */
const changedOne = <A>(base: A, ours: A, theirs: A): A | undefined => {
  if (ours === base || ours === theirs) return theirs
  return theirs === base ? ours : undefined
}

/** The permissions of a file after a change. Those that somebody else has set stay. */
export const permissionsAfter = (ours: number | undefined, { from, to }: Change): number | undefined => {
  if (to === undefined) return undefined
  return ours === undefined || ours === from?.permissions ? (to.permissions ?? ours) : ours
}

const mergeContent = async (
  store: Store,
  { from: base, to: theirs }: Change,
  ours: Entry | undefined,
  signal: AbortSignal,
): Promise<Entry | undefined | Reason> => {
  if (same(ours, base) || same(ours, theirs)) return theirs
  if (same(base, theirs)) return ours
  if ([base, ours, theirs].some(isMark)) return "not_captured"
  if (base === undefined) return "both_added"
  if (ours === undefined || theirs === undefined) return "deleted_and_modified"
  if ([base, ours, theirs].some(({ mode }) => mode === SYMLINK)) return "symlink"

  // Two modes are left, so the sides cannot both have changed it differently.
  const mode = changedOne(base.mode, ours.mode, theirs.mode) ?? ours.mode
  const id = changedOne(base.id, ours.id, theirs.id)
  if (id !== undefined) return { mode, id }
  const merged = await mergeLines(store, { base: base.id, ours: ours.id, theirs: theirs.id }, signal)
  return typeof merged === "string" ? merged : { mode, id: merged.id }
}

/** What a path becomes when the changes are made to `ours` in turn, by lines where need be. Undefined is no file. */
export const mergeEntry = async (
  store: Store,
  changes: ReadonlyArray<Change>,
  ours: Entry | undefined,
  signal: AbortSignal,
): Promise<Entry | undefined | Reason> => {
  let current = ours
  for (const change of changes) {
    const merged = await mergeContent(store, change, current, signal)
    if (typeof merged === "string") return merged
    current = merged && withPermissions(merged, permissionsAfter(current?.permissions, change))
  }
  return current
}
