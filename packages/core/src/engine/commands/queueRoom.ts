import { type LimitReached, limitReached } from "@heddle/contracts"
import * as Effect from "effect/Effect"
import type { ThreadState } from "../../domain/thread.ts"
import { Settings } from "../../Settings.ts"

/** A queue that a restart left standing is exempt: only a new run sets it going again. */
export const requireQueueRoom = ({ active, queue, pause }: ThreadState): Effect.Effect<void, LimitReached, Settings> =>
  Effect.flatMap(Settings, ({ limits: { queuedRuns } }) =>
    (active === null && pause === undefined) || queue.length < queuedRuns
      ? Effect.void
      : limitReached("queuedRuns", queuedRuns, "Let the thread catch up, cancel queued runs with run.interrupt"),
  )
