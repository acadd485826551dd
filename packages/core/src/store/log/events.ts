import type { Fragment } from "@effect/sql/Statement"
import { type DomainEvent, type EventOf, type KnownEvent, parseRunId, type Receipt, runIdFor } from "@heddle/contracts"
import * as Effect from "effect/Effect"
import { fillContent, splitContent } from "../../projection/content.ts"
import { type Query, query, queryOne, type Sql } from "../Database.ts"
import { insertRows, selectRows } from "../insert.ts"
import { decodeEvent, encodeFacts } from "./facts.ts"
import { lastPublished } from "./staging.ts"

interface EventRow {
  readonly sequence: number
  readonly type: string
  readonly version: number
  readonly at: number
  readonly command_id: string | null
  readonly data: string
  readonly body: string | null
}

export const insertEvents = (events: ReadonlyArray<KnownEvent>): Query<void> =>
  Effect.gen(function* () {
    const rows = []
    const contents = []
    for (const event of events) {
      const { facts, content } = splitContent(event)
      const { threadId: thread_id, sequence, type, version, commandId: command_id = null } = event
      const data = encodeFacts(thread_id, type, facts)
      rows.push({ thread_id, sequence, type, version, at: Date.parse(event.at), command_id, data })
      if (content !== null) contents.push({ thread_id, sequence, body: JSON.stringify(content) })
    }
    // The primary key of `events` is the fence: a writer with a stale state fails here.
    yield* insertRows("events", rows)
    yield* insertRows("contents", contents)
  })

export const listStreams = (threadIds: ReadonlyArray<string>): Query<void> =>
  insertRows(
    "streams",
    threadIds.map((thread_id) => ({ thread_id })),
  )

export const appendEvents = (events: ReadonlyArray<KnownEvent>): Query<void> =>
  Effect.zipRight(
    insertEvents(events),
    listStreams(events.filter(({ sequence }) => sequence === 1).map(({ threadId }) => threadId)),
  )

/** Only erasing a deleted thread changes an event. */
export const replaceEvent = (threadId: string, sequence: number, event: DomainEvent): Query<void> =>
  Effect.gen(function* () {
    const { facts, content } = splitContent(event)
    const where = (sql: Sql) => sql`thread_id = ${threadId} AND sequence = ${sequence}`
    yield* query((sql) => sql`UPDATE events SET data = ${encodeFacts(threadId, event.type, facts)} WHERE ${where(sql)}`)
    yield* query((sql) => sql`DELETE FROM contents WHERE ${where(sql)}`)
    if (content !== null)
      yield* insertRows("contents", [{ thread_id: threadId, sequence, body: JSON.stringify(content) }])
  })

const eventOf = (threadId: string, row: EventRow): KnownEvent => {
  const stored = decodeEvent(threadId, row.type, row.data)
  if (row.body !== null) fillContent(stored, row.body)
  const envelope = { threadId, sequence: row.sequence, version: row.version, at: new Date(row.at).toISOString() }
  return Object.assign(envelope, row.command_id === null ? {} : { commandId: row.command_id }, stored)
}

const selectEvents = (threadId: string, which: (sql: Sql) => Fragment): Query<ReadonlyArray<KnownEvent>> =>
  query(
    (sql, { lookUp }) => sql<EventRow>`
      SELECT e.sequence, e.type, e.version, e.at, e.command_id, e.data, c.body
      FROM events e ${lookUp("contents", "c", sql`c.thread_id = e.thread_id AND c.sequence = e.sequence`)}
      WHERE e.thread_id = ${threadId} AND ${which(sql)}`,
  ).pipe(Effect.map((rows) => rows.map((row) => eventOf(threadId, row))))

/** Events with their content filled in. */
export const readEvents = (threadId: string, afterSequence: number, limit: number): Query<ReadonlyArray<KnownEvent>> =>
  selectEvents(
    threadId,
    (sql) => sql`e.sequence > ${afterSequence} AND e.sequence <= ${lastPublished(sql, threadId)}
      ORDER BY e.sequence LIMIT ${limit}`,
  )

export const readEventsAt = (threadId: string, sequences: ReadonlyArray<number>): Query<ReadonlyArray<KnownEvent>> =>
  selectEvents(threadId, (sql) => sql`${sql.in("e.sequence", sequences)} ORDER BY e.sequence`)

/** How many bytes of content the events after a sequence hold. */
export const contentBytesAfter = (threadId: string, sequence: number): Query<number> =>
  queryOne(
    (sql) => sql<{ bytes: number | null }>`
      SELECT sum(octet_length(body)) AS bytes FROM contents WHERE thread_id = ${threadId} AND sequence > ${sequence}`,
  ).pipe(Effect.map((row) => row?.bytes ?? 0))

export const readQueuedRun = (threadId: string, sequence: number): Query<EventOf<"run.queued">["data"]> =>
  Effect.flatMap(readEvents(threadId, sequence - 1, 1), ([event]) =>
    event?.type === "run.queued"
      ? Effect.succeed(event.data)
      : Effect.dieMessage(`Event ${sequence} of thread ${threadId} did not queue a run`),
  )

/** Every thread in the log, each after the one that it was forked from. */
export const readStreamIds: Query<ReadonlyArray<string>> = query(
  (sql) => sql<{ thread_id: string }>`SELECT thread_id FROM streams ORDER BY position`,
).pipe(Effect.map((rows) => rows.map((row) => row.thread_id)))

export interface StoredReceipt {
  readonly commandId: string
  readonly fingerprint: string
  readonly receipt: Receipt
}

/** One of the thread's own runs is stored as its ordinal. */
const storedRunId = ({ threadId, runId }: Receipt): string | null => {
  if (runId === undefined) return null
  const run = parseRunId(runId)
  return run?.threadId === threadId ? String(run.ordinal) : runId
}

const wholeRunId = (threadId: string, stored: string): string =>
  /^\d+$/.test(stored) ? runIdFor(threadId, Number(stored)) : stored

export const appendReceipts = (receipts: ReadonlyArray<StoredReceipt>): Query<void> =>
  insertRows(
    "receipts",
    receipts.map(({ commandId, fingerprint, receipt }) => ({
      thread_id: receipt.threadId,
      command_id: commandId,
      fingerprint,
      sequence: receipt.sequence,
      run_id: storedRunId(receipt),
    })),
  )

interface ReceiptRow {
  readonly thread_id: string
  readonly command_id: string
  readonly fingerprint: string
  readonly sequence: number
  readonly run_id: string | null
}

/** The receipts of those of the commands that have been applied. */
export const readReceipts = (
  commands: ReadonlyArray<{ readonly threadId: string; readonly commandId: string }>,
): Query<ReadonlyArray<StoredReceipt>> =>
  selectRows<ReceiptRow>(
    "receipts",
    commands.map(({ threadId, commandId }) => ({ thread_id: threadId, command_id: commandId })),
  ).pipe(
    Effect.map((rows) =>
      rows.map(({ thread_id: threadId, command_id: commandId, fingerprint, sequence, run_id }) => ({
        commandId,
        fingerprint,
        receipt: { threadId, sequence, ...(run_id === null ? {} : { runId: wholeRunId(threadId, run_id) }) },
      })),
    ),
  )
