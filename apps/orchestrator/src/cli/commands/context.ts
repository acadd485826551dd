import * as Effect from "effect/Effect"
import { connect } from "../connection/Backend.ts"
import { findThread } from "../names/threads.ts"
import { renderContext } from "../render/reports.ts"
import { command } from "../syntax/command.ts"
import { flag } from "../syntax/parameters.ts"
import { print, printJson } from "../terminal/Terminal.ts"
import { common, thread } from "./shared.ts"

export const context = command(
  { name: "context", summary: "Show what fills the model's window" },
  { thread, all: flag("all", "List every part in order, and not only the largest"), ...common },
  (input) =>
    Effect.gen(function* () {
      const { api } = yield* connect(input)
      const { id: threadId } = yield* findThread(api, input.thread)
      const report = yield* api["thread.context"]({ threadId })
      yield* input.json ? printJson(report) : print((look) => renderContext(report, input.all, look))
    }),
)
