import { runIdFor } from "@heddle/contracts"
import * as Effect from "effect/Effect"
import type { ThreadState } from "../../src/domain/thread.ts"
import { project } from "../../src/projection/project.ts"
import { appendEvents } from "../../src/store/log/events.ts"
import { applyChanges } from "../../src/store/views/changes.ts"
import { created, ended, event, queued, recorded, settings } from "../domain/spec.ts"
import type { StoreAccess } from "../store/access.ts"

export interface Shape {
  /** On the path of the thread "t". */
  readonly turns: number
  /** How many forks deep "t" is. The threads of its line have equal shares of the turns. */
  readonly forks?: number
  /** Other threads, which are empty. The first few are in the project "p". */
  readonly threads?: number
}

const lineOf = ({ forks = 0 }: Shape) => [...Array.from({ length: forks }, (_, index) => `above${index}`), "t"]

/** The thread and the ordinal of the run at a depth of the path. */
export const runAt = (shape: Shape, depth: number) => {
  const line = lineOf(shape)
  const share = shape.turns / line.length
  return { threadId: line[Math.floor((depth - 1) / share)], ordinal: ((depth - 1) % share) + 1 }
}

const logOf = (threadId: string, source: ThreadState | null, turns: number) => {
  const base = source?.head ?? null
  const forkedFrom = base && { type: "run", threadId: base.threadId, runId: base.runId }
  const rootThreadId = source?.rootThreadId ?? threadId
  const history = Array.from({ length: turns }, (_, index) => {
    const runId = runIdFor(threadId, index + 1)
    const parentRunId = index === 0 ? (base?.runId ?? null) : runIdFor(threadId, index)
    return [
      queued(index + 1, "turn_start", { runId }),
      event("run.started", { runId, parentRunId }),
      ended(0, { runId }),
    ]
  })
  return recorded([created({ rootThreadId, forkedFrom, base }), ...history.flat()], { threadId })
}

/** Stores a history in one transaction, which is far quicker than playing it. */
export const storeHistory = (store: StoreAccess, shape: Shape) =>
  Effect.gen(function* () {
    const line = lineOf(shape)
    const logs = []
    const changes = []
    const add = (log) => {
      const projected = project(null, log)
      logs.push(log)
      changes.push(projected.changes)
      return projected.thread
    }
    line.reduce((source, threadId) => add(logOf(threadId, source, shape.turns / line.length)), null)
    for (let index = 0; index < (shape.threads ?? 0); index += 1) {
      const threadId = `other${index}`
      add(
        recorded([created({ rootThreadId: threadId, settings: { ...settings, projectId: index < 8 ? "p" : null } })], {
          threadId,
        }),
      )
    }

    yield* store.writeBeside(Effect.all([appendEvents(logs.flat()), applyChanges(changes.flat())]))
  })
