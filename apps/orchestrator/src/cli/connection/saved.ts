import type { HeddleApi, Receipt, SavedFiles, ShellRow } from "@heddle/contracts"
import * as Effect from "effect/Effect"

const PAGE = 200

/** Newest first. */
export const readAllSaved = (api: HeddleApi, threadId: string) =>
  Effect.gen(function* () {
    const all: Array<SavedFiles> = []
    for (;;) {
      const { saved } = yield* api["files.saved"]({ threadId, limit: PAGE, before: all.at(-1)?.id })
      all.push(...saved)
      if (saved.length < PAGE) return all
    }
  })

/** What a command saved before it overwrote it, if anything. `before` is its thread before it was sent. */
export const savedBy = (api: HeddleApi, before: ShellRow, { threadId, sequence }: Receipt) =>
  Effect.map(api["files.saved"]({ threadId, limit: 1, before: sequence }), ({ saved: [newest] }) =>
    newest !== undefined && newest.id > before.sequence && newest.cause !== "revert" ? newest : null,
  )
