import { DomainEvent, ImportFailed, type KnownEvent, type Receipt, type StorageFailed } from "@heddle/contracts"
import * as Effect from "effect/Effect"
import * as Schema from "effect/Schema"
import { evolve } from "../../domain/evolve.ts"
import type { ThreadState } from "../../domain/thread.ts"
import { nextTurnOfEventLoop } from "../../eventLoop.ts"
import { project } from "../../projection/project.ts"
import type { Change } from "../../projection/tables.ts"
import { Database } from "../../store/Database.ts"
import { type Blob, writeBlobs } from "../../store/log/blobs.ts"
import { appendReceipts, insertEvents, listStreams } from "../../store/log/events.ts"
import { beginStaging, endStaging } from "../../store/log/staging.ts"
import { applyChanges } from "../../store/views/changes.ts"
import { EVENT_VERSION } from "../../thread/Owner.ts"
import { Owners } from "../../thread/Owners.ts"

/** These bound the memory that an import holds, and how long one of its transactions keeps other threads waiting. */
const BATCH_EVENTS = 500
const BATCH_BYTES = 2 * 2 ** 20

/** Events for one thread, which nobody sees until all are published. Its maker holds the thread's lock. */
export interface Draft {
  /** The state after the events so far, of which there must be one. */
  readonly thread: () => ThreadState
  readonly add: (at: string, event: DomainEvent, blobs?: ReadonlyArray<Blob>) => void
  readonly saveIfFull: Effect.Effect<void, StorageFailed | ImportFailed>
  /** The fingerprint is that of the command, if the events answer one. */
  readonly publish: (fingerprint?: string) => Effect.Effect<Receipt, StorageFailed | ImportFailed>
}

const isValid: (event: unknown) => boolean = Schema.is(DomainEvent)

/** Readers reach runs and items only through the thread's row, so those can be written early. */
const isHidden = ({ table }: Change): boolean => table === "runs" || table === "items"

export const makeDraft = (
  { threadId, commandId }: { readonly threadId: string; readonly commandId?: string },
  before: ThreadState | null,
): Effect.Effect<Draft, never, Database | Owners> =>
  Effect.gen(function* () {
    const { write } = yield* Database
    const owners = yield* Owners
    const heldBack: Array<Change> = []
    let saved = before
    let current = before
    let batch = { events: [] as KnownEvent[], blobs: [] as Blob[], bytes: 0 }

    const takeBatch = Effect.gen(function* () {
      const { events, blobs } = batch
      batch = { events: [], blobs: [], bytes: 0 }
      const invalid = events.find((event) => !isValid(event))
      if (invalid !== undefined) {
        return yield* new ImportFailed({
          message: `The file's record of ${invalid.at} is not a valid ${invalid.type}.`,
        })
      }
      const { thread, changes } = project(saved, events)
      saved = thread
      // Every imported run ends, so the outbox is owed nothing.
      heldBack.push(...changes.filter((change) => !isHidden(change) && change.table !== "outbox"))
      const store = Effect.all([insertEvents(events), applyChanges(changes.filter(isHidden)), writeBlobs(blobs)])
      return { thread, events, store }
    })

    const save = Effect.gen(function* () {
      const { store } = yield* takeBatch
      yield* write(Effect.zipRight(beginStaging(threadId, before?.sequence ?? 0, before?.runCount ?? 0), store))
      yield* nextTurnOfEventLoop
    })

    return {
      thread: () => {
        if (current === null) throw new Error("The session reader gave a run before the session's facts")
        return current
      },
      add: (at, event, blobs = []) => {
        const sequence = (current?.sequence ?? 0) + 1
        const recorded: KnownEvent = {
          threadId,
          sequence,
          version: EVENT_VERSION,
          at,
          ...(commandId && { commandId }),
          ...event,
        }
        current = evolve(current, recorded)
        batch.events.push(recorded)
        batch.blobs.push(...blobs)
        batch.bytes += blobs.reduce((bytes, { data }) => bytes + data.length, JSON.stringify(event).length)
      },
      saveIfFull: Effect.suspend(() =>
        batch.events.length >= BATCH_EVENTS || batch.bytes >= BATCH_BYTES ? save : Effect.void,
      ),
      publish: (fingerprint) =>
        Effect.gen(function* () {
          const { thread, events, store } = yield* takeBatch
          const receipt = { threadId, sequence: thread.sequence }
          yield* write(
            Effect.all([
              store,
              listStreams(before === null ? [threadId] : []),
              applyChanges(heldBack),
              appendReceipts(
                commandId === undefined || fingerprint === undefined ? [] : [{ commandId, fingerprint, receipt }],
              ),
              endStaging(threadId),
            ]),
          )
          owners.publishCommit({ type: "commit", before, thread, events })
          return receipt
        }).pipe(Effect.uninterruptible),
    }
  })
