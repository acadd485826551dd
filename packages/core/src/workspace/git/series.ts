import { type BytePath, inOrder, toText } from "../../files/paths.ts"
import type { DiffStep } from "../Snapshots.ts"
import { type Change, diffEachWithMarks, withoutMarks } from "./diff.ts"
import type { Store } from "./Store.ts"
import { same } from "./tree.ts"

/**
 * What the steps did to each path, sorted by path. Steps in a row make one change. Where something else changed
 * the path between two of them, another change begins, so that the edit in between is in neither.
 */
export const changesOfSeries = async (
  store: Store,
  steps: ReadonlyArray<DiffStep>,
  signal: AbortSignal,
): Promise<ReadonlyArray<ReadonlyArray<Change>>> => {
  const byPath = new Map<BytePath, Array<Change>>()
  for (const [at, marked] of (await diffEachWithMarks(store, steps, signal)).entries()) {
    const paths = steps[at]?.paths && new Set(steps[at].paths)
    for (const change of withoutMarks(marked)) {
      if (paths?.has(toText(change.path)) === false) continue
      const changes = byPath.get(change.path) ?? []
      const last = changes.at(-1)
      if (last !== undefined && same(last.to, change.from)) changes[changes.length - 1] = { ...last, to: change.to }
      else changes.push(change)
      byPath.set(change.path, changes)
    }
  }
  return inOrder(byPath)
    .map(([, changes]) => changes.filter(({ from, to }) => !same(from, to)))
    .filter((changes) => changes.length > 0)
}
