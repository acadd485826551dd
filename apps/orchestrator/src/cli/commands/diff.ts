import { checkpointIdFor, type HeddleApi, type ThreadOrdinal } from "@heddle/contracts"
import * as Effect from "effect/Effect"
import { connect } from "../connection/Backend.ts"
import { PatchIncomplete, UsageError } from "../errors.ts"
import { findPoint, findThreadAndPoint } from "../names/points.ts"
import { renderPatch, renderStat } from "../render/diff.ts"
import { command } from "../syntax/command.ts"
import { flag, optionalArgument } from "../syntax/parameters.ts"
import { print, printJson, remark, Terminal } from "../terminal/Terminal.ts"
import { APPLY_PATCH, common, thread } from "./shared.ts"

const checkpointOf = ({ threadId, ordinal }: ThreadOrdinal): string => checkpointIdFor(threadId, ordinal)

/** `THREAD:N` in the thread's place is the first run, so that `diff a:1 b:1` compares two forks. */
const findRange = (api: HeddleApi, threadName: string, runNames: ReadonlyArray<string>) =>
  Effect.gen(function* () {
    const { thread: found, point } = yield* findThreadAndPoint(api, threadName, undefined)
    const named = yield* Effect.forEach(runNames, (name) => findPoint(api, found, name))
    const checkpoints = [...(point === undefined ? [] : [point]), ...named].map(checkpointOf)
    if (checkpoints.length > 2) return yield* new UsageError({ message: "Give at most two runs." })
    return { threadId: found.id, from: checkpoints.at(-2), to: checkpoints.at(-1) }
  })

/** `git apply` passes over the first line that tells of a cut, so in a pipe nobody would see it. */
const requireWhole = (patch: string): Effect.Effect<void, PatchIncomplete> => {
  const cut = /^# (.*)/.exec(patch)?.[1]
  return cut === undefined
    ? Effect.void
    : new PatchIncomplete({ message: `${cut} --stat lists them all. Copy the rest from the thread's folder.` })
}

export const diff = command(
  {
    name: "diff",
    summary: "Show what a thread or a run changed, or how two runs' files differ",
    notes: [
      "With no run: the whole thread. With one: that run's own change. With two: from the first to the second.",
      `Piped, it is the exact patch. To apply it: heddle diff THREAD | ${APPLY_PATCH}`,
      "The exit code is 1 if the patch is too large and leaves files out.",
    ],
  },
  {
    thread,
    first: optionalArgument("RUN", "N, THREAD:N, or 0 for the thread's start"),
    second: optionalArgument("OTHER", "A run to compare it with, in any fork of the family"),
    stat: flag("stat", "List the files and count their lines"),
    ...common,
  },
  (input) =>
    Effect.gen(function* () {
      const { api } = yield* connect(input)
      const runNames = [input.first, input.second].filter((name) => name !== undefined)
      const result = yield* api["thread.diff"](yield* findRange(api, input.thread, runNames))
      const { out } = yield* Terminal
      if (input.json && input.stat) return yield* printJson({ files: result.files })
      if (input.json) return yield* Effect.zipRight(printJson(result), requireWhole(result.patch))
      if (result.files.length === 0) return yield* remark(() => ["No file differs."])
      if (input.stat) return yield* print((look) => renderStat(result.files, look))
      yield* out.device === "pipe" ? out.write(result.patch) : print((look) => renderPatch(result.patch, look))
      yield* requireWhole(result.patch)
    }),
)
