import { isKnownEvent, type KnownEvent, type StorageFailed } from "@heddle/contracts"
import * as Effect from "effect/Effect"
import type * as Layer from "effect/Layer"
import type { ThreadState } from "../../domain/thread.ts"
import { applyInMemory, emptyTables } from "../../projection/memory.ts"
import { type Projected, project } from "../../projection/project.ts"
import { type Columns, keyOf, type TableName, tableNames } from "../../projection/tables.ts"
import { Database, type Query, query } from "../../store/Database.ts"
import { blobsOf } from "../../store/erase.ts"
import { damageMessage, rootMessage, type StoreOpenError, StoreUnreadable } from "../../store/errors.ts"
import { readEvents, readStreamIds } from "../../store/log/events.ts"
import { readStaging } from "../../store/log/staging.ts"
import { readOnlySqliteLayer, requireStore, sqliteLayer } from "../../store/sqlite/layer.ts"
import { applyChanges } from "../../store/views/changes.ts"
import { unindexAll } from "../../store/views/messages.ts"
import { wronglyLinkedRuns } from "../../store/views/tree.ts"
import { rowsOfNoEvent, verifyCompanions, verifyPages } from "./log.ts"
import { verifyIndex } from "./search.ts"

export interface Mismatch {
  readonly threadId: string
  readonly table: string
  readonly key: string
  readonly detail: string
}

export interface StoreTotals {
  readonly threads: number
  readonly events: number
}

/** A data folder, for the SQLite store in it, or another store. */
export type StoreSource = string | Layer.Layer<Database, StoreOpenError>

/** Is told before each thread how many are done. */
export type OnThread = (done: number, total: number) => Effect.Effect<void>

const untold: OnThread = () => Effect.void

const EVENTS_PER_PAGE = 1000

const damaged = (threadId: string, failure: unknown): StoreUnreadable =>
  new StoreUnreadable({
    message: `The log of thread "${threadId}" is damaged: ${rootMessage(failure)}. Restore it from a backup.`,
  })

const inLog = (threadId: string, { message }: StoreUnreadable): Mismatch => ({
  threadId,
  table: "events",
  key: threadId,
  detail: message,
})

/** The schema lets either be absent, so it does not notice that the content row has gone. */
const lacksContent = ({ type, data }: KnownEvent): boolean =>
  type === "run.queued" && data.kind !== "merge" && data.message === undefined && data.compaction === undefined

const checked = (event: KnownEvent): KnownEvent => {
  const { sequence, type } = event
  if (isKnownEvent(event) && !lacksContent(event)) return event
  throw new Error(`event ${sequence} is not a valid ${type}`)
}

/** Projects a thread from its log, a page at a time, and gives the number of its events. */
const replay = (
  threadId: string,
  apply: (page: Projected, events: ReadonlyArray<KnownEvent>) => Query<void>,
): Query<number, StoreUnreadable> =>
  Effect.gen(function* () {
    let thread: ThreadState | null = null
    let events = yield* readEvents(threadId, 0, EVENTS_PER_PAGE)
    do {
      const page: Projected = project(thread, events.map(checked))
      yield* apply(page, events)
      thread = page.thread
      events = yield* readEvents(threadId, thread.sequence, EVENTS_PER_PAGE)
    } while (events.length > 0)
    return thread.sequence
  }).pipe(Effect.catchAllDefect((defect) => damaged(threadId, defect)))

const threadColumn = (table: TableName): string => (table === "threads" ? "id" : "thread_id")

const compare = (
  threadId: string,
  table: TableName,
  expected: ReadonlyMap<string, Columns>,
  storedRows: ReadonlyArray<Columns>,
): ReadonlyArray<Mismatch> => {
  const stored = new Map(storedRows.map((row) => [keyOf(table, row), row]))
  return [...new Set([...expected.keys(), ...stored.keys()])].flatMap((key) => {
    const wanted = expected.get(key)
    const found = stored.get(key)
    if (wanted === undefined) return [{ threadId, table, key, detail: "the log has no such row" }]
    if (found === undefined) return [{ threadId, table, key, detail: "the row is missing" }]
    const columns = Object.keys(wanted).filter((column) => wanted[column] !== found[column])
    return columns.length === 0 ? [] : [{ threadId, table, key, detail: `differs in ${columns.join(", ")}` }]
  })
}

const verifyThread = (threadId: string): Query<{ events: number; mismatches: ReadonlyArray<Mismatch> }> =>
  Effect.gen(function* () {
    const expected = emptyTables()
    const blobIds = new Set<string>()
    const events = yield* replay(threadId, ({ changes }, page) =>
      Effect.sync(() => {
        for (const blobId of page.flatMap(blobsOf)) blobIds.add(blobId)
        for (const change of changes) applyInMemory(expected, change)
      }),
    )
    const lastOrdinal = (yield* readStaging(threadId))?.run_count ?? Number.POSITIVE_INFINITY
    const isPublished = (row: Columns) => Number(row.ordinal ?? row.run_ordinal ?? 0) <= lastOrdinal
    const inTables = yield* Effect.forEach(tableNames, (table) =>
      query((sql) => sql<Columns>`SELECT * FROM ${sql(table)} WHERE ${sql(threadColumn(table))} = ${threadId}`).pipe(
        Effect.map((stored) => compare(threadId, table, expected[table], stored.filter(isPublished))),
      ),
    )
    const inLinks = (yield* wronglyLinkedRuns(threadId)).map((run) => ({
      threadId,
      table: "runs",
      key: keyOf("runs", run),
      detail: `differs in ${run.link}`,
    }))
    return { events, mismatches: [...inTables.flat(), ...inLinks, ...(yield* verifyCompanions(threadId, blobIds))] }
  }).pipe(
    Effect.catchTag("StoreUnreadable", (damage) =>
      Effect.succeed({ events: 0, mismatches: [inLog(threadId, damage)] }),
    ),
  )

const rowsOfNoThread = (table: TableName): Query<ReadonlyArray<Mismatch>> =>
  query(
    (sql) => sql<{ id: string }>`
      SELECT ${sql(threadColumn(table))} AS id FROM ${sql(table)}
      EXCEPT SELECT thread_id FROM streams EXCEPT SELECT thread_id FROM stagings`,
  ).pipe(
    Effect.map((rows) =>
      rows.map(({ id }) => ({ threadId: id, table, key: id, detail: "the log has no such thread" })),
    ),
  )

const misplacedThreads: Query<ReadonlyArray<Mismatch>> = query(
  (sql) => sql<{ id: string }>`
    SELECT t.id FROM threads t JOIN streams s ON s.thread_id = t.id WHERE t.position <> s.position`,
).pipe(
  Effect.map((rows) =>
    rows.map((row) => ({
      threadId: row.id,
      table: "threads",
      key: keyOf("threads", row),
      detail: "differs in position",
    })),
  ),
)

/** Threads that have events and no place in `streams`. A rebuild would drop them without a word. */
const unlistedLogs: Query<ReadonlyArray<string>> = query(
  (sql) => sql<{ thread_id: string }>`
    SELECT DISTINCT thread_id FROM events EXCEPT SELECT thread_id FROM streams EXCEPT SELECT thread_id FROM stagings`,
).pipe(Effect.map((rows) => rows.map((row) => row.thread_id)))

const unlisted = (threadId: string): StoreUnreadable => damaged(threadId, "it is missing from the list of threads")

/** Checks the file and the log, then rebuilds every projection in memory and compares it with the stored one. */
export const verifyStore = (
  store: StoreSource,
  onThread: OnThread = untold,
): Effect.Effect<StoreTotals & { readonly mismatches: ReadonlyArray<Mismatch> }, StoreOpenError | StorageFailed> =>
  Effect.gen(function* () {
    const { read } = yield* Database
    yield* read(verifyPages)
    const threadIds = yield* read(readStreamIds)
    const threads = yield* Effect.forEach(threadIds, (threadId, done) =>
      Effect.zipRight(onThread(done, threadIds.length), read(verifyThread(threadId))),
    )
    const strays = yield* read(Effect.all([...tableNames.map(rowsOfNoThread), misplacedThreads, rowsOfNoEvent]))
    const lost = (yield* read(unlistedLogs)).map((threadId) => inLog(threadId, unlisted(threadId)))
    const found = [...threads.flatMap(({ mismatches }) => mismatches), ...strays.flat(), ...lost]
    return {
      threads: threads.length,
      events: threads.reduce((total, { events }) => total + events, 0),
      // The index is checked against the items, so they must be right first.
      mismatches: found.length > 0 ? found : yield* read(verifyIndex),
    }
  }).pipe(
    // Nothing that is read from a damaged file can be trusted.
    Effect.catchTag("BadPages", ({ mismatches }) => Effect.succeed({ threads: 0, events: 0, mismatches })),
    Effect.provide(typeof store === "string" ? readOnlySqliteLayer(store) : store),
  )

const rebuildProjections = (onThread: OnThread): Query<StoreTotals, StoreUnreadable> =>
  Effect.gen(function* () {
    yield* Effect.catchTag(
      verifyPages,
      "BadPages",
      () => new StoreUnreadable({ message: damageMessage("heddle.db", "it has bad pages") }),
    )
    const [lost] = yield* unlistedLogs
    if (lost !== undefined) return yield* unlisted(lost)
    for (const table of tableNames) yield* query((sql) => sql`DELETE FROM ${sql(table)}`)
    yield* unindexAll
    const threadIds = yield* readStreamIds
    let events = 0
    for (const [done, threadId] of threadIds.entries()) {
      yield* onThread(done, threadIds.length)
      events += yield* replay(threadId, ({ changes }) => applyChanges(changes))
    }
    return { threads: threadIds.length, events }
  })

/** Replaces every projection with what the log gives, in one transaction. */
export const rebuildStore = (
  store: StoreSource,
  onThread: OnThread = untold,
): Effect.Effect<StoreTotals, StoreOpenError | StorageFailed> => {
  const rebuild = Effect.flatMap(Database, ({ write }) => write(rebuildProjections(onThread)))
  return typeof store === "string"
    ? Effect.zipRight(requireStore(store), Effect.provide(rebuild, sqliteLayer(store)))
    : Effect.provide(rebuild, store)
}
