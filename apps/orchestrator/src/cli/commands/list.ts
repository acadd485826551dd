import * as Options from "@effect/cli/Options"
import * as Clock from "effect/Clock"
import * as Effect from "effect/Effect"
import { connect } from "../connection/Backend.ts"
import { readThreads } from "../connection/pages.ts"
import { renderList } from "../render/threads.ts"
import { command } from "../syntax/command.ts"
import { flag, integer } from "../syntax/parameters.ts"
import { print, printJson, remark } from "../terminal/Terminal.ts"
import { common } from "./shared.ts"

export const list = command(
  { name: "list", summary: "List threads, newest first" },
  {
    limit: integer("limit", "How many threads (default: 50)", { min: 1 }).pipe(Options.withDefault(50)),
    all: flag("all", "No limit"),
    archived: flag("archived", "List the archived threads instead"),
    ...common,
  },
  (input) =>
    Effect.gen(function* () {
      const { api } = yield* connect(input)
      const { archived } = input
      const { threads, more } = yield* readThreads(api, { archived }, input.all ? undefined : input.limit)
      if (input.json) return yield* printJson({ threads, more })
      if (threads.length === 0) {
        return yield* remark(() => [archived ? "No archived threads." : "No threads. `heddle new` starts one."])
      }
      const now = yield* Clock.currentTimeMillis
      yield* print((look) => renderList(threads, now, look))
      if (more) yield* remark((look) => [look.dim("There are more. --all lists them.")])
    }),
)
