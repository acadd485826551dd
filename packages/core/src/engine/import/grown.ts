import { isDeepStrictEqual } from "node:util"
import { type HeddleError, ImportFailed, type ImportThread } from "@heddle/contracts"
import * as Effect from "effect/Effect"
import * as Stream from "effect/Stream"
import { idTaken } from "../../domain/commands/settings.ts"
import { busy } from "../../domain/decision.ts"
import { checkpointAfter } from "../../domain/imports.ts"
import { hasOpenRuns, type ThreadState } from "../../domain/thread.ts"
import type { SessionFacts, SessionPart } from "../../provider/importer.ts"
import { Database } from "../../store/Database.ts"
import { type ImportedRun, readImportedRuns, readLastImport } from "../../store/views/imports.ts"
import type { Draft } from "../../thread/draft.ts"
import { pointAt } from "../commands/points.ts"
import type { Destination } from "./destination.ts"
import { digestWith, sessionKeyOf } from "./identity.ts"
import { selectionOn } from "./placement.ts"

interface Survey {
  readonly facts: SessionFacts | null
  readonly digest: string
  readonly runs: number
  /** How many runs the thread has already, and the last of them. */
  readonly shared: number
  readonly sharedRunId: string | null
}

/** Reads the session through without writing, since only a run's end shows whether the thread has it. */
const survey = (parts: Stream.Stream<SessionPart, ImportFailed>, known: ReadonlyArray<ImportedRun>) => {
  const runIds = new Map(known.map(({ digest, runId }) => [digest, runId]))
  const start: Survey = { facts: null, digest: "", runs: 0, shared: 0, sharedRunId: null }
  return Stream.runFold(parts, start, (seen, part): Survey => {
    if (part.type === "session") return { ...seen, facts: part }
    const digest = digestWith(seen.digest, part)
    if (part.type !== "run_end") return { ...seen, digest }
    const runs = seen.runs + 1
    const sharedRunId = runIds.get(digest)
    return { ...seen, digest, runs, ...(sharedRunId !== undefined && { shared: runs, sharedRunId }) }
  })
}

/**
 * A later import, which adds the session's new runs after the last one that both have. The head follows
 * them only if it is where the last import left it. Otherwise they are a branch, and the user's work stays in view.
 */
export const grownThread = (
  { threadId, path, update, modelSelection }: ImportThread,
  before: ThreadState,
  parts: Stream.Stream<SessionPart, ImportFailed>,
  draft: Draft,
  now: string,
): Effect.Effect<Destination, HeddleError, Database> =>
  Effect.gen(function* () {
    const { read } = yield* Database
    const past = yield* read(readLastImport(threadId))
    if (update !== true || before.deleted || past === null) return yield* idTaken(before, "threadId")
    if (hasOpenRuns(before) || before.restore !== null) return yield* busy(before)

    const known = yield* read(readImportedRuns(threadId))
    const { facts, runs, shared, sharedRunId } = yield* survey(parts, known)
    if (facts === null || sessionKeyOf(facts, path) !== past.session) {
      const message = `${path} is not the session that thread "${threadId}" was imported from. Choose another thread id.`
      return yield* new ImportFailed({ message })
    }
    const parent = (yield* read(pointAt(sharedRunId)))?.head ?? null
    const follows = before.head?.runId === past.lastRunId && before.pendingMerges.length === 0

    return {
      // What the file gains after a survey that found nothing new is left for the next import.
      shared: runs === shared ? Number.POSITIVE_INFINITY : shared,
      counted: new Map(known.flatMap((run) => [...(run.unshown ?? []), run]).map(({ key, usage }) => [key, usage])),
      toldUpTo: past.lastProblemLine,
      preferred: modelSelection ?? before.settings.modelSelection,

      begin: ({ model }, home) => {
        if (runs === shared) return
        draft.take(now, { type: "settings", settings: { modelSelection: selectionOn(home, model) } })
        draft.take(now, { type: "head", to: parent })
      },

      conclude: ({ finish }) =>
        Effect.sync(() => {
          finish([])
          const added = draft.thread().runCount - before.runCount
          const lastRunId = (added > 0 ? draft.thread().head?.runId : undefined) ?? past.lastRunId
          const settings = { modelSelection: modelSelection ?? before.settings.modelSelection }
          if (!isDeepStrictEqual(settings.modelSelection, draft.thread().settings.modelSelection)) {
            draft.take(now, { type: "settings", settings })
          }
          if (follows && added > 0) return { lastRunId, notes: [] }

          draft.take(now, { type: "head", to: before.head })
          if (added === 0) return { lastRunId, notes: [] }
          draft.take(now, { type: "files", to: before.filesAt })
          const note = `The thread has moved on since its last import, so the new turns are a branch. Fork it or roll back to it at checkpoint ${checkpointAfter(threadId, lastRunId)}.`
          return { lastRunId, notes: [note] }
        }),
    }
  })
