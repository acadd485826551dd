import * as Effect from "effect/Effect"
import { inDialect, type Query, query } from "../../store/Database.ts"
import { rootMessage } from "../../store/errors.ts"
import { forMessagesOf, type Message } from "../../store/views/messages.ts"
import type { Mismatch } from "./index.ts"

type Entry = Omit<Message, "words">

const mismatch = (threadId: string, key: number | string, detail: string): Mismatch => ({
  threadId,
  table: "search_index",
  key: String(key),
  detail,
})

/** Checks that the index has each message and no other, and each word as often as the messages do. */
export const verifyIndex: Query<ReadonlyArray<Mismatch>> = Effect.gen(function* () {
  const stored = yield* query((sql) => sql<Entry>`SELECT * FROM search_entries`)
  const entries = new Map(stored.map((entry) => [entry.id, entry]))
  const documents = new Set(yield* inDialect(({ search }) => search.readIds))
  const counts = yield* inDialect(({ search }) => search.readWordCounts)
  const surplus = new Map(counts.map(({ word, count }) => [word, count]))
  const mismatches: Array<Mismatch> = []

  const check = (threadId: string, { id, run_ordinal, position, words }: Message): void => {
    const entry = entries.get(id)
    entries.delete(id)
    if (!documents.delete(id) || entry?.run_ordinal !== run_ordinal || entry.position !== position)
      mismatches.push(mismatch(threadId, id, "the message is missing"))
    for (const word of words) surplus.set(word, (surplus.get(word) ?? 0) - 1)
  }
  const threads = yield* query((sql) => sql<{ thread_id: string }>`SELECT DISTINCT thread_id FROM items`)
  for (const { thread_id: threadId } of threads) {
    yield* forMessagesOf(threadId, (page) => Effect.forEach(page, (one) => Effect.sync(() => check(threadId, one))))
  }

  for (const id of new Set([...entries.keys(), ...documents]))
    mismatches.push(mismatch("", id, "the log has no such message"))
  const wrong = [...surplus.values()].filter((count) => count !== 0).length
  return wrong === 0 ? mismatches : [...mismatches, mismatch("", "words", `differs in ${wrong} of its words`)]
}).pipe(
  Effect.catchAllDefect(Effect.fail),
  Effect.catchAll((failure) => Effect.succeed([mismatch("", "words", `cannot be checked: ${rootMessage(failure)}`)])),
)
