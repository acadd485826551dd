import { CompactionStrategy } from "@heddle/contracts"
import * as Effect from "effect/Effect"
import { connect } from "../connection/Backend.ts"
import { performRun } from "../live/perform.ts"
import { findThread } from "../names/threads.ts"
import { command } from "../syntax/command.ts"
import { choice, text } from "../syntax/parameters.ts"
import { common, thread } from "./shared.ts"

export const compact = command(
  {
    name: "compact",
    summary: "Summarise the model's context to free room",
    notes: ["The thread still shows everything. A compaction is a run, so it can be rolled back."],
  },
  {
    thread,
    instructions: text("instructions", "TEXT", "What the summary should keep"),
    strategy: choice("strategy", CompactionStrategy.literals, "auto (the default), native or local"),
    ...common,
  },
  (input) =>
    Effect.gen(function* () {
      const connection = yield* connect(input)
      const { id } = yield* findThread(connection.api, input.thread)
      const { instructions, strategy } = input
      yield* performRun(connection, { type: "compact", threadId: id, instructions, strategy }, input.json)
    }),
)
