import { type Item, isWithheld, type StorageFailed } from "@heddle/contracts"
import * as Effect from "effect/Effect"
import { itemOf, type RunItems, type Span } from "../projection/items.ts"
import type { History } from "../provider/port.ts"
import type { Transaction } from "../store/Database.ts"
import { readPath } from "../store/views/tree.ts"
import { promptOf } from "./prompt.ts"

const ROWS_PER_PAGE = 200

export type Path = Pick<History, "read" | "prompt">

/** A subagent's work was never in its thread's context, and what was blocked or withdrawn must never be in any. */
export const isForModels = (item: Item): boolean => !("parentItemId" in item) && !isWithheld(item)

/** The path from the root to a run, as models get it. */
export const pathTo = (read: Transaction, tipRunId: string | null, asOf = (run: RunItems): RunItems => run): Path => ({
  read: (span) =>
    Effect.map(read(readPath(tipRunId, span)), (path) =>
      path
        .map(asOf)
        .flatMap(({ run, rows }) =>
          rows
            .map((row) => ({ position: row.position, item: itemOf(run, row, () => undefined) }))
            .filter(({ item }) => isForModels(item)),
        ),
    ),
  prompt: (message) => promptOf(read, message),
})

/** Visits a span's items, newest first, for as long as `visit` gives true. Older pages are never read. */
export const readBack = (
  path: Pick<History, "read">,
  span: Span,
  visit: (row: { readonly position: number; readonly item: Item }) => boolean | Effect.Effect<boolean, StorageFailed>,
): Effect.Effect<void, StorageFailed> =>
  Effect.gen(function* () {
    for (let end = span.end; end > span.start; end -= ROWS_PER_PAGE) {
      const page = yield* path.read({ start: Math.max(span.start, end - ROWS_PER_PAGE), end })
      for (const row of page.toReversed()) {
        const goOn = visit(row)
        if (!(typeof goOn === "boolean" ? goOn : yield* goOn)) return
      }
    }
  })
