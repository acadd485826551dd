import { type ImportThread, NothingToImport } from "@heddle/contracts"
import * as Effect from "effect/Effect"
import type { Draft } from "../../thread/draft.ts"
import { checkWorktreePath } from "../../workspace/folders.ts"
import type { Destination } from "./destination.ts"
import { defaultSelection, selectionOn } from "./placement.ts"

const MAX_TITLE = 80

const titleOf = (prompt: string | null): string | null => {
  const characters = [
    ...(prompt ?? "")
      .slice(0, 10 * MAX_TITLE)
      .replace(/\s+/g, " ")
      .trim(),
  ]
  return characters.length > MAX_TITLE ? `${characters.slice(0, MAX_TITLE - 1).join("")}…` : characters.join("") || null
}

const folderGone = (cwd: string): string =>
  `The session's folder ${cwd} is not there, so the thread works in a private empty one. Give it another with \`heddle update --folder\` or thread.update.`

/** A session's first import, which makes the thread. */
export const freshThread = (command: ImportThread, draft: Draft): Destination => ({
  shared: 0,
  counted: new Map(),
  toldUpTo: 0,
  preferred: command.modelSelection,

  begin: ({ model }, home, startedAt) =>
    draft.take(startedAt, { type: "thread", command, modelSelection: selectionOn(home, model) }),

  conclude: ({ facts: { cwd, title, model, format }, home, firstPrompt, now, finish }) =>
    Effect.gen(function* () {
      const isThere = cwd !== null && (yield* Effect.isSuccess(checkWorktreePath(cwd)))
      const notes = cwd === null || isThere ? [] : [folderGone(cwd)]
      finish(notes.map((text) => ({ type: "notice", code: "folder_gone", text })))
      const { head } = draft.thread()
      if (head === null) return yield* new NothingToImport({ message: `${command.path} holds no conversation.` })

      const modelSelection = command.modelSelection ?? (yield* defaultSelection(home, model))
      if (command.modelSelection === undefined && format !== "atif" && modelSelection.instanceId !== home.instanceId) {
        notes.push(`No provider has the driver "${home.driver}", so the thread is on "${modelSelection.instanceId}".`)
      }
      const settings = { modelSelection, title: title ?? titleOf(firstPrompt), worktreePath: isThere ? cwd : null }
      draft.take(now, { type: "settings", settings })
      return { lastRunId: head.runId, notes }
    }),
})
