import {
  checkpointIdFor,
  type HeddleApi,
  parseRunId,
  RunNotFound,
  runIdFor,
  type ShellRow,
  type SourcePoint,
  type ThreadOrdinal,
} from "@heddle/contracts"
import * as Effect from "effect/Effect"
import { readDeletedAncestors } from "../connection/family.ts"
import { readArchivedToo, readRuns } from "../connection/pages.ts"
import { UsageError } from "../errors.ts"
import { parsePoint, pointLabel, threadLabel } from "./labels.ts"
import { findThread } from "./threads.ts"

const existing = (api: HeddleApi, point: ThreadOrdinal) =>
  Effect.gen(function* () {
    const { threadId, ordinal } = point
    if (ordinal === 0 || (yield* readRuns(api, threadId, ordinal, ordinal)).length > 0) return point
    const message = `There is no run ${pointLabel(point)}.`
    return yield* new RunNotFound({ message, field: "RUN", threadId })
  })

/** The deleted thread of this family that has the name. It goes first, or `main` would be taken for `main-1`. */
const deletedAncestor = (api: HeddleApi, { id, lineage: { rootThreadId } }: ShellRow, name: string) =>
  Effect.gen(function* () {
    if (name === id) return undefined
    const members = yield* readArchivedToo(api, { rootThreadId })
    const isNamed = (threadId: string) => threadId === name || threadLabel(threadId) === name
    if (members.some((member) => isNamed(member.id))) return undefined
    return [rootThreadId, ...(yield* readDeletedAncestors(api, members))].find(isNamed)
  })

/** Finds the run `N` of this thread or the run `THREAD:N` of another. Run 0 is a thread's start. */
export const findPoint = (api: HeddleApi, thread: ShellRow, name: string) =>
  Effect.gen(function* () {
    const parsed = parsePoint(name)
    if (parsed === null) {
      return yield* new UsageError({
        message: `"${name}" is not a run. Give its number, or THREAD:N for an inherited one.`,
      })
    }
    const deleted = parsed.thread === undefined ? undefined : yield* deletedAncestor(api, thread, parsed.thread)
    if (deleted !== undefined) return { threadId: deleted, ordinal: parsed.ordinal }
    const owner = parsed.thread === undefined ? thread : yield* findThread(api, parsed.thread)
    return yield* existing(api, { threadId: owner.id, ordinal: parsed.ordinal })
  })

/** Reads `THREAD [RUN]`, where `THREAD:N` alone is short for `THREAD N`. */
export const findThreadAndPoint = (api: HeddleApi, threadName: string, runName: string | undefined) => {
  const find = (name: string, run: string | undefined) =>
    Effect.gen(function* () {
      const thread = yield* findThread(api, name)
      return { thread, point: run === undefined ? undefined : yield* findPoint(api, thread, run) }
    })
  const short = runName === undefined ? parsePoint(threadName) : null
  return find(threadName, runName).pipe(
    Effect.catchTag("ThreadNotFound", (error) =>
      short?.thread === undefined ? error : find(short.thread, String(short.ordinal)),
    ),
  )
}

/** Where a thread's head is. A fork's own run 0 is its base, so the empty conversation is its root's. */
export const headOf = (thread: Pick<ShellRow, "id" | "headRunId" | "forkedFrom" | "lineage">): ThreadOrdinal =>
  (thread.headRunId === null ? null : parseRunId(thread.headRunId)) ?? {
    threadId: thread.forkedFrom?.type === "run" ? thread.lineage.rootThreadId : thread.id,
    ordinal: 0,
  }

const sourcePointOf = ({ threadId, ordinal }: ThreadOrdinal): SourcePoint =>
  ordinal === 0
    ? { type: "checkpoint", checkpointId: checkpointIdFor(threadId, 0) }
    : { type: "run", runId: runIdFor(threadId, ordinal) }

/** Where to fork: after the run or just before it. With no run, that is the latest. */
export const forkPointOf = (
  thread: ShellRow,
  point: ThreadOrdinal | undefined,
  before: boolean,
): Effect.Effect<SourcePoint | undefined, UsageError> => {
  if (!before) return Effect.succeed(point && sourcePointOf(point))
  const { threadId, ordinal } = point ?? headOf(thread)
  return ordinal === 0
    ? new UsageError({ message: "--before needs a run, and a thread's start is none. Give a run from 1 up." })
    : Effect.succeed({ type: "before_run", runId: runIdFor(threadId, ordinal) })
}
