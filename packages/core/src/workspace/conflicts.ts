import type { Rollback } from "@heddle/contracts"
import * as Effect from "effect/Effect"
import { listNames } from "./names.ts"
import type { Neighbour } from "./Occupancy.ts"
import { type Claim, changedWithin, type Route, sharedWith } from "./route.ts"
import type { RestorePlan, SnapshotError, Snapshots } from "./Snapshots.ts"

/** One reason not to restore, as a sentence that names its paths. */
export interface Conflict {
  readonly paths: ReadonlyArray<string>
  readonly reason: string
}

const sorted = (names: ReadonlyArray<string>): ReadonlyArray<string> => [...new Set(names)].sort()

export const pathsOf = (holders: ReadonlyArray<Pick<Conflict, "paths">>): ReadonlyArray<string> =>
  sorted(holders.flatMap(({ paths }) => paths))

export const reasonsOf = (conflicts: ReadonlyArray<Conflict>): string => conflicts.map(({ reason }) => reason).join(" ")

export const writtenBy = (plan: RestorePlan): ReadonlyArray<string> => plan.files.map(({ path }) => path)

/** Those of the paths that the restore would really write. */
export const writtenOf = (plan: RestorePlan): ((paths: ReadonlyArray<string>) => ReadonlyArray<string>) => {
  const written = new Set(writtenBy(plan))
  return (paths) => paths.filter((path) => written.has(path))
}

const conflict = (paths: ReadonlyArray<string>, reason: (paths: string) => string): ReadonlyArray<Conflict> =>
  paths.length === 0 ? [] : [{ paths, reason: reason(listNames(paths)) }]

const claimed = (claims: ReadonlyArray<Claim>, reason: (paths: string, threads: string) => string) => {
  const threadIds = sorted(claims.flatMap(({ threadId, paths }) => (paths.length === 0 ? [] : threadId)))
  const threads = `${threadIds.length === 1 ? "thread" : "threads"} ${listNames(threadIds)}`
  return conflict(pathsOf(claims), (paths) => reason(paths, threads))
}

export const conflictsWithNeighbours = (
  plan: RestorePlan,
  neighbours: ReadonlyArray<Neighbour>,
): ReadonlyArray<Conflict> => {
  const written = writtenBy(plan)
  const claims = neighbours.map((neighbour) => ({
    threadId: neighbour.threadId,
    paths: sharedWith(neighbour, written),
  }))
  return claimed(
    claims,
    (paths, threads) => `A run of ${threads} is active in the same folder, and may be using ${paths}.`,
  )
}

const conflictsOfPlan = ({
  conflicts,
  lastCopies = [],
  disputed = [],
  findings,
}: RestorePlan): ReadonlyArray<Conflict> => {
  const explained = new Set([...pathsOf(lastCopies), ...disputed])
  const gone = sorted(lastCopies.flatMap(({ gone }) => gone))
  return [
    ...(findings?.conflicts ?? []),
    ...conflict(
      conflicts.filter((path) => !explained.has(path)),
      (paths) => `Something else has changed ${paths}.`,
    ),
    ...conflict(disputed, (paths) => `${paths} changed during a run, and somebody else may have had a part in that.`),
    ...conflict(
      pathsOf(lastCopies.filter(({ gone }) => gone.length > 0)),
      (paths) =>
        `${paths} may hold the only copy of ${listNames(gone)}, which a run moved or removed and no snapshot holds.`,
    ),
    ...conflict(
      pathsOf(lastCopies.filter(({ gone }) => gone.length === 0)),
      (paths) => `${paths} may be the only copy of a file that a run moved in from where no snapshot reaches.`,
    ),
  ]
}

/** The paths of the conflicts that a command does not force. */
export const unforced = (
  conflicts: ReadonlyArray<Conflict>,
  { force, forcePaths = [] }: Pick<Rollback, "force" | "forcePaths">,
): ReadonlyArray<string> => {
  const forced = new Set(forcePaths)
  return force ? [] : pathsOf(conflicts).filter((path) => !forced.has(path))
}

/** What speaks against any restore, in the folder as it is now. */
export const presentConflicts = (plan: RestorePlan, neighbours: ReadonlyArray<Neighbour>): ReadonlyArray<Conflict> => [
  ...conflictsOfPlan(plan),
  ...conflictsWithNeighbours(plan, neighbours),
]

/** The paths that the route's runs changed, and that another thread may have a right to. */
export const pastConflicts = (
  plan: RestorePlan,
  route: Route,
): Effect.Effect<ReadonlyArray<Conflict>, SnapshotError, Snapshots> =>
  Effect.gen(function* () {
    if (plan.files.length === 0) return []
    const written = writtenOf(plan)
    const narrow = ({ threadId, paths }: Claim): Claim => ({ threadId, paths: written(paths) })
    const running = yield* Effect.forEach(route.windows, changedWithin)
    return [
      ...conflict(
        written(route.inheritedPaths),
        (paths) => `Inherited runs changed ${paths}, in a folder that is not this thread's own.`,
      ),
      ...claimed(
        running.map(narrow),
        (paths, threads) => `${paths} changed during a run of ${threads} in the same folder, and may be its work.`,
      ),
      ...claimed(
        route.restores.map(narrow),
        (paths, threads) => `${paths} changed through a restore by ${threads} in the same folder.`,
      ),
    ]
  })
