import type { DomainEvent, KnownEvent } from "@heddle/contracts"
import * as Effect from "effect/Effect"
import { redact } from "../domain/redact.ts"
import type { ThreadState } from "../domain/thread.ts"
import { type Projected, project } from "../projection/project.ts"
import { type Change, tableNames } from "../projection/tables.ts"
import { dropBlobsExcept } from "./blobs.ts"
import { applyChanges } from "./changes.ts"
import { type Query, query } from "./Database.ts"
import { readEvents, replaceEvent } from "./log.ts"
import { unindexThread } from "./messages.ts"
import { readNeeds } from "./needs.ts"
import { noteSpentSessions } from "./spentSessions.ts"
import { readThread } from "./threads.ts"

const EVENTS_PER_PAGE = 1000

export const blobsOf = ({ type, data }: DomainEvent): ReadonlyArray<string> => {
  if (type === "run.queued") return data.message?.attachments.map(({ blobId }) => blobId) ?? []
  if (type !== "item.added" && type !== "item.finished") return []
  if (type === "item.added" && data.body.type === "user_message")
    return data.body.attachments.map(({ blobId }) => blobId)
  return Object.entries(data.body).flatMap(([name, id]) =>
    name.endsWith("BlobId") && typeof id === "string" ? [id] : [],
  )
}

/** The thread's row stays, for its position. */
const inPlace = (change: Change): Change => (change.table === "threads" ? { ...change, op: "update" } : change)

/** Blanks a deleted thread's log, and projects it again from what is left. */
const scrub = (deleted: ThreadState): Query<void> =>
  Effect.gen(function* () {
    const { id } = deleted
    const needs = yield* readNeeds(deleted)
    yield* unindexThread(id)
    for (const table of tableNames) {
      if (table !== "threads") yield* query((sql) => sql`DELETE FROM ${sql(table)} WHERE thread_id = ${id}`)
    }

    const blobs = new Set<string>()
    let thread: ThreadState | null = null
    for (let after = 0; after < deleted.sequence; after += EVENTS_PER_PAGE) {
      for (const event of yield* readEvents(id, after, EVENTS_PER_PAGE)) {
        const left = redact(event, needs)
        if (JSON.stringify(left.data) !== JSON.stringify(event.data)) yield* replaceEvent(id, event.sequence, left)
        for (const blobId of blobsOf(left)) blobs.add(blobId)
      }
      // Read back, so that the rows are to the byte what a rebuild would make.
      const events: ReadonlyArray<KnownEvent> = yield* readEvents(id, after, EVENTS_PER_PAGE)
      const page: Projected = project(thread, events)
      yield* applyChanges(page.changes.map(inPlace))
      thread = page.thread
    }
    yield* dropBlobsExcept(id, blobs)
  })

/** The thread and those that it descends from, as far as they are deleted. */
const deletedLine = (threadId: string): Query<ReadonlyArray<ThreadState>> =>
  Effect.gen(function* () {
    const line: Array<ThreadState> = []
    let thread = yield* readThread(threadId)
    while (thread !== null) {
      if (thread.deleted) line.push(thread)
      thread = thread.forkedFrom === null ? null : yield* readThread(thread.forkedFrom.threadId)
    }
    return line
  })

/** Deleted threads whose logs tell of this thread's runs, because they shared a folder. */
const deletedWitnessesOf = ({ id }: ThreadState): Query<ReadonlyArray<string>> =>
  query(
    (sql) => sql<{ id: string }>`
      SELECT DISTINCT threads.id FROM runs
      JOIN "overlaps" o ON o.run_id = runs.id JOIN threads ON threads.id = o.thread_id
      WHERE runs.thread_id = ${id} AND threads.id <> ${id} AND threads.deleted = 1`,
  ).pipe(Effect.map((rows) => rows.map((row) => row.id)))

/** Erases a thread that has just been deleted, and what earlier deletes had kept only for its sake. */
export const eraseThread = ({ threadId, at }: KnownEvent): Query<void> =>
  Effect.gen(function* () {
    const line = yield* deletedLine(threadId)
    for (const thread of line) {
      yield* scrub(thread)
      yield* noteSpentSessions(thread.id, { thread_id: threadId, at: Date.parse(at) })
    }
    for (const witnessId of new Set((yield* Effect.forEach(line, deletedWitnessesOf)).flat())) {
      const witness = yield* readThread(witnessId)
      if (witness !== null) yield* scrub(witness)
    }
  })
