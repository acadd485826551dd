import * as Effect from "effect/Effect"
import { connect } from "../connection/Backend.ts"
import { dispatch } from "../connection/dispatch.ts"
import { UsageError } from "../errors.ts"
import { threadLabel } from "../names/labels.ts"
import { findInList } from "../names/threads.ts"
import { renderKept } from "../render/garbage.ts"
import { clip } from "../render/text.ts"
import { command } from "../syntax/command.ts"
import { flag } from "../syntax/parameters.ts"
import { confirm } from "../terminal/confirm.ts"
import { print, printJson } from "../terminal/Terminal.ts"
import { discardCommand } from "./gc.ts"
import { common, suggestion, thread } from "./shared.ts"

export const remove = command(
  {
    name: "delete",
    summary: "Erase a thread for good",
    notes: [
      "Its forks keep what they inherited. A folder that you gave it stays as it is.",
      "The sessions that Heddle made for it in an agent program go too, unless a fork needs them.",
      "A folder of Heddle's own goes at once if it is clean, and at the next `heddle gc` if only runs changed it.",
      "What you wrote there stays, and so do the files that a forced rollback saved, unless you pass --discard.",
      "To hide a thread instead, use `heddle update THREAD --archive`.",
    ],
  },
  {
    thread,
    yes: flag("yes", "Do not ask first. THREAD must then be a whole id or title"),
    discard: flag("discard", "Remove its own folder with all that is uncommitted in it, and its saved files"),
    ...common,
  },
  (input) =>
    Effect.gen(function* () {
      const { api } = yield* connect(input)
      // A session with turns that have not joined is kept, so they must not join on the way to the delete.
      const { id: threadId, title } = yield* findInList(api, input.thread)
      const name = threadLabel(threadId)
      // Once `main` is gone, the same command again would otherwise take `main-1`.
      if (input.yes && ![threadId, name, title].includes(input.thread)) {
        const message = `"${input.thread}" is not the whole id or title of ${name}, which --yes needs.`
        return yield* new UsageError({ message })
      }
      if (!input.yes) {
        const described = title === null ? name : `${name} (${clip(title, 60)})`
        const folder = input.discard ? ", and all that was written in its own folder" : ""
        const question = `Delete ${described}${folder}? This cannot be undone.`
        yield* confirm({ question, action: `delete ${name}`, declined: `${name} was kept.` })
      }
      const { kept = [] } = yield* dispatch(api, { type: "thread.delete", threadId, discard: input.discard })
      yield* input.json
        ? printJson({ threadId, kept })
        : print((look) => [
            `Deleted ${name}.`,
            ...renderKept(kept, discardCommand(input), look),
            look.dim(`To free its space: ${suggestion(input, "gc")}`),
          ])
    }),
)
