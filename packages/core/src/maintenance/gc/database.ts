import * as Effect from "effect/Effect"
import { type Query, query } from "../../store/Database.ts"

/** Only the keys that hold an id count, not a message that quotes one. */
const BLOB_KEYS = ["blobId", "outputBlobId", "inputBlobId", "changesBlobId"]

/** Frees the blobs that no content names. */
export const sweepBlobs = (dryRun: boolean): Query<{ readonly count: number; readonly bytes: number }> =>
  query((sql, { blobIdsUnder }) => {
    const unnamed = sql`id IN (SELECT id FROM blobs EXCEPT ${blobIdsUnder(BLOB_KEYS)})`
    return dryRun
      ? sql<{ bytes: number }>`SELECT length(data) AS bytes FROM blobs WHERE ${unnamed}`
      : sql<{ bytes: number }>`DELETE FROM blobs WHERE ${unnamed} RETURNING length(data) AS bytes`
  }).pipe(Effect.map((rows) => ({ count: rows.length, bytes: rows.reduce((total, { bytes }) => total + bytes, 0) })))
