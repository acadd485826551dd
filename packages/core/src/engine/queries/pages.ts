import type { Run, VisibleItem } from "@heddle/contracts"
import * as Effect from "effect/Effect"
import { type ThreadState, visibleRowCount } from "../../domain/thread.ts"
import { type LiveText, visibleItems } from "../../projection/items.ts"
import { runOf } from "../../projection/runs.ts"
import type { RunRow } from "../../projection/tables.ts"
import type { Query } from "../../store/Database.ts"
import { readRuns, readUnstartedText } from "../../store/threads.ts"
import { ancestorAtDepth, readPath } from "../../store/tree.ts"

export const DEFAULT_PAGE = 50

export interface Page {
  readonly limit?: number | undefined
  readonly before?: number | undefined
}

export const itemsPage = (
  thread: ThreadState,
  { limit = DEFAULT_PAGE, before = Number.POSITIVE_INFINITY }: Page,
  liveText: LiveText,
): Query<ReadonlyArray<VisibleItem>> => {
  const end = Math.min(before, visibleRowCount(thread))
  const span = { start: Math.max(0, end - limit), end }
  return Effect.map(readPath(thread.head?.runId ?? null, span), (path) => visibleItems(thread, path, span, liveText))
}

/** Follows the path upward through the runs' depths, and asks the store only where it leaves them. */
const thoseOnPath = (thread: ThreadState, runs: ReadonlyArray<RunRow>): Query<ReadonlySet<string>> =>
  Effect.gen(function* () {
    const onPath = new Set<string>()
    let runId = thread.head?.runId ?? null
    let depth = thread.head?.depth ?? 0
    for (const run of runs.toSorted((a, b) => b.depth - a.depth)) {
      if (runId === null || run.depth === 0 || run.depth > depth) continue
      if (run.depth < depth) runId = yield* ancestorAtDepth(runId, run.depth)
      depth = run.depth
      if (runId === run.id) {
        onPath.add(run.id)
        runId = run.parent_id
        depth -= 1
      }
    }
    return onPath
  })

export const runsPage = (
  thread: ThreadState,
  { limit = DEFAULT_PAGE, before = Number.POSITIVE_INFINITY }: Page,
): Query<ReadonlyArray<Run>> =>
  Effect.gen(function* () {
    const end = Math.min(before, thread.runCount + 1)
    const runs = yield* readRuns(thread.id, end - limit, end)
    const onPath = yield* thoseOnPath(thread, runs)
    const texts = yield* readUnstartedText(runs)
    return runs.map((run) => runOf(thread, run, onPath.has(run.id), texts.get(run.id)))
  })
