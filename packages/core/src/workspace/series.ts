import type { FileDiff, ThreadDiff } from "@heddle/contracts"
import * as Effect from "effect/Effect"
import { partsOf } from "./patchParts.ts"
import { type SnapshotError, Snapshots, type Step } from "./Snapshots.ts"

export interface RunStep extends Step {
  readonly paths: ReadonlyArray<string>
}

/** Steps in a row, between which nobody else changed the paths. */
interface Stretch extends Step {
  readonly paths: Set<string>
}

/** A path's stretch ends only where somebody changed that path between two steps, so most paths share one. */
const stretchesOf = (steps: ReadonlyArray<RunStep>, start: string) =>
  Effect.gen(function* () {
    const snapshots = yield* Snapshots
    const stretches = new Map<string, Stretch>()
    const resumedAt = new Map<string, string>()
    const open = new Set<string>()
    const close = (path: string, to: string): void => {
      const from = resumedAt.get(path) ?? start
      const stretch = stretches.get(from + to) ?? { from, to, paths: new Set() }
      stretch.paths.add(path)
      stretches.set(from + to, stretch)
    }

    let reached = start
    for (const { from, to, paths } of steps) {
      const between = from === reached ? [] : yield* snapshots.changes({ from: reached, to: from })
      for (const { path } of between) {
        if (open.delete(path)) close(path, reached)
        resumedAt.set(path, from)
      }
      for (const path of paths) open.add(path)
      reached = to
    }
    for (const path of open) close(path, reached)
    return [...stretches.values()]
  })

/** Ties keep their order, which for the parts of one file is the order to apply them in. */
const inPathOrder = (a: { readonly path: string }, b: { readonly path: string }): number =>
  Number(a.path > b.path) - Number(a.path < b.path)

const kindAfter = (earlier: FileDiff, later: FileDiff): FileDiff["kind"] => {
  if (later.kind === "deleted") return "deleted"
  return earlier.kind === "added" ? "added" : "modified"
}

const merged = (files: ReadonlyArray<FileDiff>): ReadonlyArray<FileDiff> => {
  const byPath = new Map<string, FileDiff>()
  for (const file of files) {
    const earlier = byPath.get(file.path)
    byPath.set(
      file.path,
      earlier === undefined
        ? file
        : {
            path: file.path,
            kind: kindAfter(earlier, file),
            additions: earlier.additions + file.additions,
            deletions: earlier.deletions + file.deletions,
          },
    )
  }
  return [...byPath.values()].sort(inPathOrder)
}

/** What the steps changed, without what changed between them. A file edited in between gets a part for each side. */
export const diffOfSeries = (steps: ReadonlyArray<RunStep>): Effect.Effect<ThreadDiff, SnapshotError, Snapshots> =>
  Effect.gen(function* () {
    const snapshots = yield* Snapshots
    const [first] = steps
    if (first === undefined) return { files: [], patch: "" }
    if (steps.length === 1) return yield* snapshots.diff({ from: first.from, to: first.to })

    const diffs = yield* Effect.forEach(yield* stretchesOf(steps, first.from), ({ from, to, paths }) =>
      Effect.map(snapshots.diff({ from, to }), ({ files, patch }) => ({
        files: files.filter(({ path }) => paths.has(path)),
        parts: partsOf(patch).filter(({ path }) => path === "" || paths.has(path)),
      })),
    )
    const parts = diffs.flatMap((diff) => diff.parts).sort(inPathOrder)
    return { files: merged(diffs.flatMap(({ files }) => files)), patch: parts.map(({ text }) => text).join("") }
  })
