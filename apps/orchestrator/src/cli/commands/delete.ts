import * as Effect from "effect/Effect"
import { connect } from "../connection/Backend.ts"
import { dispatch } from "../connection/dispatch.ts"
import { NotConfirmed, UsageError } from "../errors.ts"
import { threadLabel } from "../names/labels.ts"
import { findThread } from "../names/threads.ts"
import { clip } from "../render/text.ts"
import { command } from "../syntax/command.ts"
import { flag } from "../syntax/parameters.ts"
import { print, printJson, remark, Terminal } from "../terminal/Terminal.ts"
import { common, suggestion, thread } from "./shared.ts"

/** By its shape, since the API does not say whose a folder is, and a server's data folder may have another path. */
const PRIVATE_FOLDER = /^.*\/folders\/[0-9a-f]{24}(?=\/|$)/

const warnOfRemoval = (worktreePath: string) => {
  const folder = PRIVATE_FOLDER.exec(worktreePath)?.[0]
  if (folder === undefined) return Effect.void
  return remark(() => [
    `Once no thread uses it, \`heddle gc\` will remove ${folder} with whatever is uncommitted in it.`,
    "That includes files that you wrote there. Commit or copy what you want to keep.",
  ])
}

export const remove = command(
  {
    name: "delete",
    summary: "Erase a thread for good",
    notes: [
      "Its forks keep what they inherited. A folder that you gave it stays as it is.",
      "A folder of Heddle's own goes at the next `heddle gc`, with whatever is uncommitted in it.",
      "That also frees the thread's space. To hide a thread instead, use `heddle update THREAD --archive`.",
    ],
  },
  { thread, yes: flag("yes", "Do not ask first. THREAD must then be a whole id or title"), ...common },
  (input) =>
    Effect.gen(function* () {
      const { prompt } = yield* Terminal
      const { api } = yield* connect(input)
      const { id: threadId, title, worktreePath } = yield* findThread(api, input.thread)
      const name = threadLabel(threadId)
      // Once `main` is gone, the same command again would otherwise take `main-1`.
      if (input.yes && ![threadId, name, title].includes(input.thread)) {
        const message = `"${input.thread}" is not the whole id or title of ${name}, which --yes needs.`
        return yield* new UsageError({ message })
      }
      if (!input.yes) {
        if (prompt === null) {
          return yield* new UsageError({ message: `There is no terminal to ask at. Pass --yes to delete ${name}.` })
        }
        yield* warnOfRemoval(worktreePath)
        const described = title === null ? name : `${name} (${clip(title, 60)})`
        const answer = yield* prompt(`Delete ${described}? This cannot be undone. [y/N] `)
        if (!/^y(es)?$/i.test(answer?.trim() ?? "")) return yield* new NotConfirmed({ message: `${name} was kept.` })
      }
      yield* dispatch(api, { type: "thread.delete", threadId })
      yield* input.json
        ? printJson({ threadId })
        : print((look) => [`Deleted ${name}.`, look.dim(`To free its space: ${suggestion(input, "gc")}`)])
      if (input.yes && !input.json) yield* warnOfRemoval(worktreePath)
    }),
)
