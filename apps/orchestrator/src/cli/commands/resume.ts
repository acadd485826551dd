import type { Run } from "@heddle/contracts"
import * as Effect from "effect/Effect"
import { connect } from "../connection/Backend.ts"
import { dispatch } from "../connection/dispatch.ts"
import { readRuns } from "../connection/pages.ts"
import { followRun } from "../live/follow.ts"
import { failureOf } from "../live/perform.ts"
import { threadLabel } from "../names/labels.ts"
import { findThread, readThread } from "../names/threads.ts"
import { renderRunEnd } from "../render/threads.ts"
import { command } from "../syntax/command.ts"
import { print, printJson, remark } from "../terminal/Terminal.ts"
import { common, thread } from "./shared.ts"

export const resume = command(
  {
    name: "resume",
    summary: "Go on with a paused queue, and stream its replies",
    notes: [
      "A rate limit, a spent budget, a missing login or `interrupt --pause` pauses a thread's queue.",
      "Ctrl-C interrupts the run, and pauses the queue again.",
    ],
  },
  { thread, ...common },
  (input) =>
    Effect.gen(function* () {
      const connection = yield* connect(input)
      const { api } = connection
      const { id: threadId } = yield* findThread(api, input.thread)
      const queued = (yield* readRuns(api, threadId)).filter(({ status }) => status === "queued")
      const resuming = dispatch(api, { type: "queue.resume", threadId })
      if (queued.length === 0) yield* resuming

      // Without a server, runs go on only while this command does. So it stays until each has ended.
      const runs: Array<Run> = []
      for (const { id } of queued) {
        const begin = Effect.as(runs.length === 0 ? resuming : Effect.void, id)
        const { run } = yield* followRun(connection, { threadId, begin, pauseQueue: true }, input.json)
        if (run.outcome === null) break
        runs.push(run)
        if (!input.json) yield* remark((look) => [renderRunEnd(run, look)])
        if (run.outcome === "interrupted") break
      }

      const after = yield* readThread(api, threadId)
      if (input.json) yield* printJson({ thread: after, runs })
      else if (queued.length === 0) yield* print(() => [`${threadLabel(threadId)} has no queued runs.`])
      const unfinished = runs.findLast(({ outcome }) => outcome === "failed" || outcome === "interrupted")
      const blamed = unfinished ?? queued[runs.length]
      if (blamed !== undefined) return yield* Effect.fail(failureOf(blamed, after))
    }),
)
