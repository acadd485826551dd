import * as Effect from "effect/Effect"
import { fromNullableJson } from "../projection/tables.ts"
import type { NamedOverlap } from "../store/views/files.ts"
import type { Neighbour } from "./Occupancy.ts"
import { type SnapshotError, Snapshots, type Step } from "./Snapshots.ts"

/**
 * The stretch of a run during which another thread was running in `part` of its folder. Nobody can tell
 * which of the two made the changes within it. Those before and after it are the run's own.
 *
 *     x  ├───────────────┤
 *     y        ├─────────────────┤
 *              ╰─ from, to ─╯
 */
interface Window extends Step {
  readonly threadId: string
  readonly part: string
}

/** Paths that another thread may have changed. */
export interface Claim {
  readonly threadId: string
  readonly paths: ReadonlyArray<string>
}

export interface Overlaps {
  readonly windows: ReadonlyArray<Window>
  readonly restores: ReadonlyArray<Claim>
}

/** Where a crash or a failed snapshot has left an end of a window unknown, it reaches to that end of the run. */
export const overlapsOf = (run: Step, rows: ReadonlyArray<NamedOverlap>): Overlaps => {
  const ofKind = (kind: NamedOverlap["kind"]) => rows.filter((row) => row.kind === kind)
  const ends = new Map(ofKind("ended").map((row) => [row.other_run_id, row.snapshot]))
  return {
    windows: ofKind("began").map((row) => ({
      threadId: row.other_thread_id,
      part: row.part,
      from: row.snapshot ?? run.from,
      to: ends.get(row.other_run_id) ?? run.to,
    })),
    restores: ofKind("restored").map((row) => ({
      threadId: row.other_thread_id,
      paths: fromNullableJson(row.paths) ?? [],
    })),
  }
}

export const changedWithin = ({ threadId, part, from, to }: Window): Effect.Effect<Claim, SnapshotError, Snapshots> =>
  Effect.flatMap(Snapshots, (snapshots) => snapshots.changes({ from, to })).pipe(
    Effect.map((files) => ({ threadId, paths: files.flatMap(({ path }) => (path.startsWith(part) ? path : [])) })),
  )

/** Those of the paths that lie in the neighbour's folder. */
export const sharedWith = ({ ownPart }: Neighbour, paths: ReadonlyArray<string>): ReadonlyArray<string> =>
  paths.filter((path) => path.startsWith(ownPart))

/** The neighbours under whom the paths would be written, with the paths as each of them names them. */
export const writtenUnder = (neighbours: ReadonlyArray<Neighbour>, paths: ReadonlyArray<string>) =>
  neighbours.flatMap((neighbour) => {
    const { runId, ownPart, otherPart } = neighbour
    const theirs = sharedWith(neighbour, paths).map((path) => otherPart + path.slice(ownPart.length))
    return theirs.length === 0 ? [] : { runId, paths: theirs }
  })
