import { type HeddleApi, isKnownEvent, type ShellRow } from "@heddle/contracts"
import * as Effect from "effect/Effect"
import { connect, type Location } from "../connection/Backend.ts"
import { dispatch } from "../connection/dispatch.ts"
import { UsageError } from "../errors.ts"
import { pointLabel, threadLabel } from "../names/labels.ts"
import { headOf } from "../names/points.ts"
import { findThread, readThread } from "../names/threads.ts"
import { describeChange } from "../render/items.ts"
import { renderCommits, renderOffer, renderPreview } from "../render/merge.ts"
import { indent } from "../render/text.ts"
import { command } from "../syntax/command.ts"
import { argument, flag } from "../syntax/parameters.ts"
import { print, printJson } from "../terminal/Terminal.ts"
import { common, suggestion } from "./shared.ts"

interface Options extends Location {
  readonly files: boolean
  readonly keepCommits?: boolean
  readonly json: boolean
}

/** After the end of its run, a merge supersedes one transfer at most, and opens one. */
const LAST_EVENTS = 3

const toKeep = (location: Location, fork: ShellRow): string =>
  suggestion(location, "merge", threadLabel(fork.id), "--keep-commits")

const previewFork = (api: HeddleApi, fork: ShellRow, options: Options) =>
  Effect.flatMap(api["merge.preview"]({ sourceThreadId: fork.id }), (preview) =>
    options.json
      ? printJson(preview)
      : print((look) => [...renderPreview(preview, look), ...renderOffer(preview, toKeep(options, fork), look)]),
  )

/** Merges a fork into its parent, and says what came of it. */
export const mergeFork = (api: HeddleApi, fork: ShellRow, options: Options) =>
  Effect.gen(function* () {
    const source = threadLabel(fork.id)
    const targetThreadId = fork.lineage.parentThreadId
    if (targetThreadId === null) {
      return yield* new UsageError({ message: `${source} is not a fork, so it has no parent to merge into.` })
    }
    const before = yield* readThread(api, targetThreadId)
    const { keepCommits = false } = options
    const takesFiles = options.files || keepCommits
    const preview = takesFiles ? yield* api["merge.preview"]({ sourceThreadId: fork.id }) : null
    const commits = preview?.commits ?? []
    const intent = { sourceThreadId: fork.id, targetThreadId, files: takesFiles, keepCommits }
    const { runId = null, sequence } = yield* dispatch(api, { type: "thread.merge_back", ...intent })
    const { events } = yield* api["events.read"]({
      threadId: targetThreadId,
      afterSequence: Math.max(0, sequence - LAST_EVENTS),
      limit: LAST_EVENTS,
    })
    const files = events
      .filter(isKnownEvent)
      .flatMap(({ type, data }) => (type === "run.ended" && data.runId === runId ? (data.files ?? []) : []))
    if (options.json) return yield* printJson({ thread: yield* readThread(api, targetThreadId), runId, files, commits })

    const target = threadLabel(targetThreadId)
    const hasKept = keepCommits && commits.length > 0
    const undo = suggestion(
      options,
      "rollback",
      target,
      pointLabel(headOf(before)),
      ...(hasKept ? ["--reset-git"] : []),
    )
    const leftFiles = !takesFiles && fork.worktreePath !== before.worktreePath
    yield* print((look) => [
      `Merged ${source} into ${target}. What it learned goes with the next message.`,
      ...indent(files.map(describeChange)),
      ...(hasKept ? ["Kept its commits:", ...renderCommits(commits, look)] : []),
      ...(preview === null || keepCommits ? [] : renderOffer(preview, toKeep(options, fork), look)),
      ...(runId === null ? [] : [look.dim(`To undo: ${undo}`)]),
      ...(takesFiles && runId === null ? ["No file needed to change."] : []),
      ...(leftFiles ? [look.dim(`To take its files too: ${suggestion(options, "merge", source, "--files")}`)] : []),
    ])
  })

export const merge = command(
  {
    name: "merge",
    summary: "Give a fork's parent what the fork learned, and its files",
    notes: [
      "A second merge brings only what is new.",
      "If any file conflicts, nothing is merged. A rollback undoes a merge of files.",
    ],
  },
  {
    fork: argument("FORK", "The fork's id, the start of its id, or its title"),
    files: flag("files", "Also merge an isolated fork's folder into its parent's"),
    keepCommits: flag("keep-commits", "Merge the files, and move the parent's branch forward to the fork's commits"),
    preview: flag("preview", "Show what --files would write and the fork's commits, and change nothing"),
    ...common,
  },
  (input) =>
    Effect.gen(function* () {
      const { api } = yield* connect(input)
      const fork = yield* findThread(api, input.fork)
      yield* input.preview ? previewFork(api, fork, input) : mergeFork(api, fork, input)
    }),
)
