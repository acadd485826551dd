import {
  checkpointIdFor,
  type ForkThread,
  type HeddleApi,
  type RuntimeMode,
  type ShellRow,
  type SourcePoint,
  ThreadBusy,
} from "@heddle/contracts"
import * as Effect from "effect/Effect"
import { dispatch } from "../connection/dispatch.ts"
import { warnOfLostCommit } from "../connection/lostCommit.ts"
import { threadLabel } from "../names/labels.ts"
import { readThread } from "../names/threads.ts"
import { type Entry, selectionOf } from "./entries.ts"

const STEM_LENGTH = 40

const baseOf = (source: ShellRow, { forkedFrom }: ShellRow): SourcePoint =>
  forkedFrom?.type === "run"
    ? { type: "run", runId: forkedFrom.runId }
    : { type: "checkpoint", checkpointId: checkpointIdFor(source.lineage.rootThreadId, 0) }

interface Options extends Pick<ForkThread, "setup" | "setupTimeoutMs"> {
  readonly at: SourcePoint | undefined
  readonly mode: RuntimeMode | undefined
}

const wentOn = ({ id }: ShellRow): ThreadBusy =>
  new ThreadBusy({
    threadId: id,
    field: "sourceThreadId",
    message: `${threadLabel(id)} went on while its forks were made, so they would not have started alike.`,
  })

/** One isolated fork for each entry, named `SOURCE-1` and up. If one cannot be made, none is left. */
export const makeForks = (
  api: HeddleApi,
  source: ShellRow,
  entries: ReadonlyArray<Entry>,
  { at, mode, ...setup }: Options,
) => {
  const stem = Array.from(threadLabel(source.id)).slice(0, STEM_LENGTH).join("")
  const made: Array<string> = []
  let number = 0
  let sourcePoint = at

  const forkFor = (entry: Entry) =>
    Effect.gen(function* () {
      const { threadId } = yield* Effect.suspend(() => {
        number += 1
        return dispatch(api, {
          type: "thread.fork",
          sourceThreadId: source.id,
          targetThreadId: `${stem}-${number}`,
          sourcePoint,
          modelSelection: selectionOf(entry, source.modelSelection),
          workspace: "isolated",
          ...setup,
        })
      }).pipe(Effect.retry({ while: ({ _tag }) => _tag === "ThreadExists" }))
      made.push(threadId)
      if (mode !== undefined) {
        yield* dispatch(api, { type: "thread.update", threadId, runtimeMode: mode })
      }
      const fork = yield* readThread(api, threadId)
      if (made.length === 1) yield* warnOfLostCommit(api, threadId)
      // A comparison needs one starting point. An idle source gives its folder as it is, and a busy one its last run.
      if (source.activeRunId !== null) sourcePoint ??= baseOf(source, fork)
      if (sourcePoint === undefined && fork.headRunId !== source.headRunId) return yield* wentOn(source)
      return fork
    })

  return Effect.forEach(entries, forkFor).pipe(
    Effect.onError(() =>
      Effect.forEach(made, (threadId) => Effect.ignore(dispatch(api, { type: "thread.delete", threadId }))),
    ),
  )
}
