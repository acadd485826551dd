import * as Data from "effect/Data"
import * as Effect from "effect/Effect"
import { inDialect, type Query, query } from "../../store/Database.ts"
import { makeBlob } from "../../store/log/blobs.ts"
import { lastPublished } from "../../store/log/staging.ts"
import type { Mismatch } from "./index.ts"

type Found = Query<ReadonlyArray<Mismatch>>

export class BadPages extends Data.TaggedError("BadPages")<{ readonly mismatches: ReadonlyArray<Mismatch> }> {}

const inFile = (detail: string): Mismatch => ({ threadId: "", table: "database", key: "heddle.db", detail })

/** It fails, since a transaction that has met damage cannot commit. */
export const verifyPages: Query<void, BadPages> = inDialect((dialect) => dialect.readBadPages).pipe(
  Effect.flatMap((lines) => (lines.length === 0 ? Effect.void : new BadPages({ mismatches: lines.map(inFile) }))),
)

const each =
  (threadId: string, table: string, detail: string) =>
  (rows: ReadonlyArray<{ readonly key: string | number }>): ReadonlyArray<Mismatch> =>
    rows.map(({ key }) => ({ threadId, table, key: String(key), detail }))

/** Without its receipt a command would apply again. A restore that was begun and then reverted has none. */
const missingReceipts = (threadId: string): Found =>
  query(
    (sql) => sql<{ key: string }>`
      SELECT DISTINCT command_id AS key FROM events e
      WHERE thread_id = ${threadId} AND sequence <= ${lastPublished(sql, threadId)}
        AND command_id IS NOT NULL AND type NOT LIKE 'restore.%'
        AND NOT EXISTS (SELECT 1 FROM receipts r WHERE r.thread_id = e.thread_id AND r.command_id = e.command_id)`,
  ).pipe(Effect.map(each(threadId, "receipts", "the log has this command, and its receipt is missing")))

/** `named` are the blobs that the thread's events point at. A blob's id is the hash of its bytes. */
const badBlobs = (threadId: string, named: ReadonlySet<string>): Found =>
  Effect.forEach([...named], (key) =>
    query(
      (sql) => sql<{ thread_id: string; mime_type: string; data: Buffer }>`
        SELECT thread_id, mime_type, data FROM blobs WHERE id = ${key}`,
    ).pipe(
      Effect.map(([blob]) => {
        if (blob !== undefined && key.endsWith(makeBlob(blob.thread_id, blob.mime_type, blob.data).id)) return []
        const detail = blob === undefined ? "the blob is missing" : "the blob has changed"
        return [{ threadId, table: "blobs", key, detail }]
      }),
    ),
  ).pipe(Effect.map((found) => found.flat()))

/** What a thread's events need beside them. */
export const verifyCompanions = (threadId: string, blobIds: ReadonlySet<string>): Found =>
  Effect.zipWith(missingReceipts(threadId), badBlobs(threadId, blobIds), (receipts, blobs) => [...receipts, ...blobs])

/** Receipts and content whose event is gone. They alone show that a log has lost its end. */
export const rowsOfNoEvent: Found = Effect.forEach(["receipts", "contents"], (table) =>
  query(
    (sql) => sql<{ thread_id: string; sequence: number }>`
      SELECT thread_id, sequence FROM ${sql(table)} t
      WHERE NOT EXISTS (SELECT 1 FROM events e WHERE e.thread_id = t.thread_id AND e.sequence = t.sequence)`,
  ).pipe(
    Effect.map((rows) =>
      rows.flatMap((row) => each(row.thread_id, table, "the log has no such event")([{ key: row.sequence }])),
    ),
  ),
).pipe(Effect.map((found) => found.flat()))
