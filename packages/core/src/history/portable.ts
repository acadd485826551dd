import type { StorageFailed } from "@heddle/contracts"
import * as Effect from "effect/Effect"
import { selectionOf } from "../projection/runs.ts"
import type { RunRow } from "../projection/tables.ts"
import type { PortableHistory, PortableLimits } from "../provider/port.ts"
import type { Transaction } from "../store/Database.ts"
import { requireRun } from "../store/views/tree.ts"
import { abridge } from "./abridge.ts"
import type { Budgets } from "./budget.ts"
import { replacesHistory, sizeOf } from "./messages.ts"
import { pathTo, readBack } from "./path.ts"
import { messagesNewestFirst, type Recent, readRecent } from "./recent.ts"

export const NO_HISTORY: PortableHistory = { messages: [], abridged: null, imagesLeftOut: false }

const whole = ({ told }: Recent): PortableHistory => ({
  messages: told.map(({ message }) => message),
  abridged: null,
  imagesLeftOut: told.some(({ imagesLeftOut }) => imagesLeftOut),
})

/** The path up to an ended run, for a new session. What is read is bounded by the budget, and not by the path. */
export const portableHistory = (
  read: Transaction,
  tip: RunRow,
  limits: PortableLimits,
): Effect.Effect<PortableHistory, StorageFailed> =>
  Effect.flatMap(readRecent(pathTo(read, tip.id), { start: 0, end: tip.row_count }, limits), (recent) =>
    recent.reached === "budget" ? abridge(read, tip, limits) : Effect.succeed(whole(recent)),
  )

/** Whether the session that ended with `run` holds at most `size`, judging by the log since it last compacted. */
const holdsAtMost = (read: Transaction, run: RunRow, size: number): Effect.Effect<boolean, StorageFailed> =>
  Effect.gen(function* () {
    const path = pathTo(read, run.id)
    const tell = messagesNewestFirst(path)
    let left = size
    yield* readBack(path, { start: 0, end: run.row_count }, ({ item }) =>
      Effect.gen(function* () {
        const message = yield* tell(item)
        if (message !== null) left -= sizeOf([message])
        if (left < 0 || replacesHistory(item)) return false
        if (item.type !== "compaction" || item.status !== "completed" || item.runId === null) return true
        if (selectionOf(yield* read(requireRun(item.runId)))?.instanceId !== selectionOf(run)?.instanceId) return true
        left -= item.summary?.length ?? 0
        return false
      }),
    )
    return left >= 0
  })

/** What a native session that ended with `since` lacks up to `tip`, or why that session cannot go on. */
export const missedHistory = (
  read: Transaction,
  since: RunRow,
  tip: RunRow,
  budgets: Budgets,
  takesImages: boolean,
): Effect.Effect<PortableHistory | "compacted" | "too_long", StorageFailed> =>
  Effect.gen(function* () {
    const span = { start: since.row_count, end: tip.row_count }
    const recent = yield* readRecent(pathTo(read, tip.id), span, { budget: budgets.seed, takesImages })
    if (recent.reached !== "start") return recent.reached === "summary" ? "compacted" : "too_long"
    const missed = whole(recent)
    const size = sizeOf(missed.messages)
    return size <= budgets.slight || (yield* holdsAtMost(read, since, budgets.session - size)) ? missed : "too_long"
  })
