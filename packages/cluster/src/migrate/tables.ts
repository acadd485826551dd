import type { Fragment } from "@effect/sql/Statement"
import type { Sql } from "@heddle/core/ports"
import { isPublished } from "@heddle/core/ports"

export interface Table {
  readonly name: string
  readonly key: ReadonlyArray<string>
  readonly others: ReadonlyArray<string>
  /** The column whose size has no small bound. */
  readonly large?: string
  /** The column of bytes. */
  readonly binary?: string
  /** A condition in SQLite that leaves out what an unfinished import wrote, as the next start would have. */
  readonly finished?: (sql: Sql) => Fragment
}

/** Every table that is no projection, except `stagings`. Ids and positions are kept: cursors and ranks go by them. */
export const TABLES: ReadonlyArray<Table> = [
  { name: "streams", key: ["position"], others: ["thread_id"] },
  {
    name: "events",
    key: ["thread_id", "sequence"],
    others: ["type", "version", "at", "command_id", "data"],
    large: "data",
    finished: (sql) => isPublished(sql, "events"),
  },
  {
    name: "contents",
    key: ["id"],
    others: ["thread_id", "sequence", "body"],
    large: "body",
    finished: (sql) => isPublished(sql, "contents"),
  },
  {
    name: "blobs",
    key: ["id"],
    others: ["thread_id", "mime_type", "data"],
    binary: "data",
    large: "data",
    finished: (sql) =>
      sql`NOT EXISTS (SELECT 1 FROM stagings s WHERE s.thread_id = blobs.thread_id AND s.blob_row < blobs.rowid)`,
  },
  { name: "receipts", key: ["thread_id", "command_id"], others: ["fingerprint", "sequence", "run_id"] },
  { name: "partials", key: ["thread_id", "item_id", "start"], others: ["text"], large: "text" },
  { name: "restored_streams", key: ["thread_id"], others: ["sequence"] },
  { name: "spent_sessions", key: ["instance_id", "native_id"], others: ["driver", "thread_id", "at"] },
  { name: "erasures", key: ["thread_id"], others: [] },
  { name: "epoch", key: ["id"], others: [] },
]

export const columnsOf = ({ key, others }: Table): ReadonlyArray<string> => [...key, ...others]
