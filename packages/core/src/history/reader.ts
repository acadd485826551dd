import type { StorageFailed } from "@heddle/contracts"
import * as Effect from "effect/Effect"
import type { ThreadState } from "../domain/thread.ts"
import type { History } from "../provider/port.ts"
import type { Transaction } from "../store/Database.ts"
import { requireRun } from "../store/views/tree.ts"
import { pathTo } from "./path.ts"
import { NO_HISTORY, portableHistory } from "./portable.ts"
import { promptOf } from "./prompt.ts"

/** A thread's path as a provider reads it. */
export const historyOf = (read: Transaction, thread: Effect.Effect<ThreadState, StorageFailed>): History => ({
  length: Effect.map(thread, ({ head }) => head?.rowCount ?? 0),
  read: (span) => Effect.flatMap(thread, ({ head }) => pathTo(read, head?.runId ?? null).read(span)),
  prompt: (message) => promptOf(read, message),
  portable: (limits) =>
    Effect.gen(function* () {
      const { head, active } = yield* thread
      const tipRunId = active === null ? (head?.runId ?? null) : active.parentRunId
      if (tipRunId === null) return { ...NO_HISTORY, end: 0 }
      const tip = yield* read(requireRun(tipRunId))
      return { ...(yield* portableHistory(read, tip, limits)), end: tip.row_count }
    }),
})
