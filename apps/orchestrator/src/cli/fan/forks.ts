import { checkpointIdFor, type HeddleApi, type RuntimeMode, type ShellRow, type SourcePoint } from "@heddle/contracts"
import * as Effect from "effect/Effect"
import { dispatch } from "../connection/dispatch.ts"
import { threadLabel } from "../names/labels.ts"
import { readThread } from "../names/threads.ts"
import { type Entry, selectionOf } from "./entries.ts"

const STEM_LENGTH = 40

const baseOf = (source: ShellRow, { forkedFrom }: ShellRow): SourcePoint =>
  forkedFrom?.type === "run"
    ? { type: "run", runId: forkedFrom.runId }
    : { type: "checkpoint", checkpointId: checkpointIdFor(source.lineage.rootThreadId, 0) }

/** One isolated fork for each entry, named `SOURCE-1` and up. If one cannot be made, none is left. */
export const makeForks = (
  api: HeddleApi,
  source: ShellRow,
  entries: ReadonlyArray<Entry>,
  options: { readonly at: SourcePoint | undefined; readonly mode: RuntimeMode | undefined },
) => {
  const stem = Array.from(threadLabel(source.id)).slice(0, STEM_LENGTH).join("")
  const made: Array<string> = []
  let number = 0
  let sourcePoint = options.at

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
        })
      }).pipe(Effect.retry({ while: ({ _tag }) => _tag === "ThreadExists" }))
      made.push(threadId)
      if (options.mode !== undefined) {
        yield* dispatch(api, { type: "thread.update", threadId, runtimeMode: options.mode })
      }
      const fork = yield* readThread(api, threadId)
      // A run of the source may end meanwhile, and a comparison needs one starting point.
      sourcePoint ??= baseOf(source, fork)
      return fork
    })

  return Effect.forEach(entries, forkFor).pipe(
    Effect.onError(() =>
      Effect.forEach(made, (threadId) => Effect.ignore(dispatch(api, { type: "thread.delete", threadId }))),
    ),
  )
}
