import { createHash } from "node:crypto"
import * as Effect from "effect/Effect"
import { type Query, query, queryOne } from "../Database.ts"

export interface Blob {
  readonly id: string
  readonly threadId: string
  readonly mimeType: string
  readonly data: Uint8Array
}

/** The id depends on the thread too, so that no two threads share a blob which one of them may erase. */
export const makeBlob = (threadId: string, mimeType: string, data: Uint8Array): Blob => {
  const id = createHash("sha256")
    .update(JSON.stringify([threadId, mimeType]))
    .update(data)
    .digest("hex")
  return { id, threadId, mimeType, data }
}

/** Comes before the id of an attachment that agents get as a file, so that those are found by the key alone. */
export const FILE_BLOB = "file"

export const familyHasFiles = (rootThreadId: string): Query<boolean> =>
  queryOne(
    (sql) => sql`
      SELECT 1 AS found FROM blobs
      WHERE id BETWEEN ${`${FILE_BLOB}0`} AND ${`${FILE_BLOB}g`}
        AND (SELECT root_thread_id FROM threads WHERE threads.id = blobs.thread_id) = ${rootThreadId}
      LIMIT 1`,
  ).pipe(Effect.map((row) => row !== null))

export const writeBlobs = (blobs: ReadonlyArray<Blob>): Query<void> =>
  Effect.forEach(
    blobs,
    ({ id, threadId, mimeType, data }) =>
      query(
        (sql) => sql`
          INSERT INTO blobs (id, thread_id, mime_type, data) VALUES (${id}, ${threadId}, ${mimeType}, ${data})
          ON CONFLICT (id) DO NOTHING`,
      ),
    { discard: true },
  )

export interface BlobSlice {
  readonly mimeType: string
  /** Of the whole blob. */
  readonly size: number
  readonly data: Buffer
}

/** No blob is longer, and SQLite's `substr` takes nothing larger. */
const MAX_LENGTH = 2 ** 30

export const readBlob = (id: string, offset = 0, length = MAX_LENGTH): Query<BlobSlice | null> =>
  queryOne(
    (sql) => sql<{ mime_type: string; size: number; data: Buffer | null }>`
      SELECT mime_type, length(data) AS size,
        substr(data, ${Math.min(offset, MAX_LENGTH) + 1}, ${Math.min(length, MAX_LENGTH)}) AS data
      FROM blobs WHERE id = ${id}`,
  ).pipe(Effect.map((row) => row && { mimeType: row.mime_type, size: row.size, data: row.data ?? Buffer.alloc(0) }))
