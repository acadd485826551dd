import type { StorageFailed } from "@heddle/contracts"
import * as Effect from "effect/Effect"
import { filesOf, pointOf } from "../projection/runs.ts"
import type { RunRow } from "../projection/tables.ts"
import type { PortableMessage } from "../provider/port.ts"
import type { Query, Transaction } from "../store/Database.ts"
import { newestCompactingRun, readRun, requireRun } from "../store/views/tree.ts"
import { withMerges } from "./merges.ts"
import { isReply, messageOf, summaryIn, unansweredMark } from "./messages.ts"
import { type Path, readBack } from "./path.ts"

// What a history that is too long keeps of its past. Each is found in a bounded number of steps.

const MOST_COMPACTIONS = 16
const MOST_CHANGING_RUNS = 200
const OPENING_ROWS = 50

export interface Summary {
  readonly position: number
  readonly text: string
}

/** Compactions whose provider kept the summary to itself are passed over. */
export const newestSummary = (
  read: Transaction,
  path: Path,
  tip: RunRow,
): Effect.Effect<Summary | null, StorageFailed> =>
  Effect.gen(function* () {
    const found: Array<Summary> = []
    let from: RunRow | null = tip
    for (let tries = 0; tries < MOST_COMPACTIONS && from !== null && found.length === 0; tries += 1) {
      const run: RunRow | null = yield* read(newestCompactingRun(from))
      if (run === null) break
      yield* readBack(path, { start: run.first_position, end: run.row_count }, ({ position, item }) => {
        const text = summaryIn(item)
        if (text !== null) found.push({ position, text })
        return text === null
      })
      from = run.parent_id === null ? null : yield* read(requireRun(run.parent_id))
    }
    return found[0] ?? null
  })

/** The first message from the user among the few rows from `start` on. */
export const requestFrom = (
  path: Path,
  start: number,
  end: number,
): Effect.Effect<{ readonly position: number; readonly message: PortableMessage } | null, StorageFailed> =>
  Effect.gen(function* () {
    const rows = yield* path.read({ start, end: Math.min(end, start + OPENING_ROWS) })
    const row = rows.find(({ item }) => item.type === "user_message")
    const message = row === undefined ? null : yield* messageOf(path, row.item)
    if (row === undefined || message === null) return null
    const merged = withMerges(rows.map(({ item }) => item))
    const mark = rows.some(({ item }) => item.runId === row.item.runId && isReply(item)) ? {} : unansweredMark(row.item)
    return { position: row.position, message: { ...message, ...merged(row.item.id, message), ...mark } }
  })

/** The newest change to each path, newest first, as checkpoints saw them. Runs that changed nothing are not visited. */
export const changedFiles = (tip: RunRow): Query<ReadonlyMap<string, string>> =>
  Effect.gen(function* () {
    const kinds = new Map<string, string>()
    let runId = pointOf(tip).head.filesAt
    for (let visited = 0; visited < MOST_CHANGING_RUNS && runId !== null; visited += 1) {
      const run: RunRow | null = yield* readRun(runId)
      if (run === null) break
      for (const { path, kind } of filesOf(run)) if (!kinds.has(path)) kinds.set(path, kind)
      runId = run.files_parent_id
    }
    return kinds
  })
