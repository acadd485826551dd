import type { StorageFailed } from "@heddle/contracts"
import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import type * as Scope from "effect/Scope"
import { startGrouping } from "../../eventLoop.ts"
import { Database, query } from "../Database.ts"
import { readReceipts, type StoredReceipt } from "./events.ts"

/** What a command needs of the store before it can be decided. */
export interface Found {
  /** Of an earlier command with its id. */
  readonly earlier: StoredReceipt | undefined
  /** The thread's state as JSON, if that was asked for and there is such a thread. */
  readonly state: string | undefined
}

export interface Question {
  readonly threadId: string
  readonly commandId: string
  readonly needsState: boolean
}

interface Waiting extends Question {
  readonly resume: (answer: Effect.Effect<Found, StorageFailed>) => void
}

/** No id has a control character. */
const keyOf = (threadId: string, commandId: string): string => `${threadId}\n${commandId}`

const readStates = (threadIds: ReadonlyArray<string>) =>
  threadIds.length === 0
    ? Effect.succeed([])
    : query(
        (sql, { tableOf }) => sql<{ id: string; state: string }>`
          SELECT id, state FROM threads WHERE id IN (SELECT value FROM ${tableOf(threadIds)})`,
      )

/** Commands that arrive together share one read, as they share one commit. */
export const startGroupRead: Effect.Effect<
  (question: Question) => Effect.Effect<Found, StorageFailed>,
  never,
  Database | Scope.Scope
> = Effect.gen(function* () {
  const database = yield* Database
  const ask = yield* startGrouping((group: ReadonlyArray<Waiting>) => {
    const unknown = group.filter(({ needsState }) => needsState).map(({ threadId }) => threadId)
    return Effect.map(Effect.exit(database.read(Effect.zip(readReceipts(group), readStates(unknown)))), (result) => {
      if (Exit.isFailure(result)) for (const { resume } of group) resume(Effect.failCause(result.cause))
      else {
        const [receipts, rows] = result.value
        const states = new Map(rows.map(({ id, state }) => [id, state]))
        const earlier = new Map(receipts.map((stored) => [keyOf(stored.receipt.threadId, stored.commandId), stored]))
        for (const { threadId, commandId, resume } of group) {
          resume(Effect.succeed({ earlier: earlier.get(keyOf(threadId, commandId)), state: states.get(threadId) }))
        }
      }
    })
  })
  return (question) => Effect.async((resume) => ask({ ...question, resume }))
})
