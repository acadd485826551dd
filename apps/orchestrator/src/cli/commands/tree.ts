import type { HeddleApi } from "@heddle/contracts"
import * as Effect from "effect/Effect"
import { connect } from "../connection/Backend.ts"
import { readOrphanedRuns } from "../connection/family.ts"
import { readArchivedToo, readPrompts, readRuns } from "../connection/pages.ts"
import { findThread } from "../names/threads.ts"
import { renderTree } from "../render/tree.ts"
import { command } from "../syntax/command.ts"
import { flag } from "../syntax/parameters.ts"
import { print, printJson } from "../terminal/Terminal.ts"
import { common, thread } from "./shared.ts"

const startedRuns = (api: HeddleApi, threadId: string) =>
  Effect.gen(function* () {
    const runs = yield* readRuns(api, threadId)
    const prompts = yield* readPrompts(api, threadId)
    return runs.flatMap(({ startedAt, ...run }) =>
      startedAt === null ? [] : [{ ...run, startedAt, threadId, prompt: prompts.get(run.id) ?? null }],
    )
  })

export const tree = command(
  {
    name: "tree",
    summary: "Draw a thread's family: its forks and rolled-back branches",
    notes: ["An arrow marks where each thread stands. `fork` and `rollback` take the names shown."],
  },
  { thread, all: flag("all", "Show every run, without folding long stretches"), ...common },
  (input) =>
    Effect.gen(function* () {
      const { api } = yield* connect(input)
      const { rootThreadId } = (yield* findThread(api, input.thread)).lineage
      const members = yield* readArchivedToo(api, { rootThreadId })
      const threads = members.toSorted((a, b) => Date.parse(a.createdAt) - Date.parse(b.createdAt))
      const runs = (yield* Effect.forEach(threads, ({ id }) => startedRuns(api, id)))
        .flat()
        .sort((a, b) => Date.parse(a.startedAt) - Date.parse(b.startedAt))
      const family = { rootThreadId, threads, runs: [...(yield* readOrphanedRuns(api, threads)), ...runs] }
      yield* input.json ? printJson(family) : print((look) => renderTree(family, look, input.all))
    }),
)
