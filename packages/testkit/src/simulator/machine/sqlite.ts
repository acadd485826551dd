import { createRequire } from "node:module"
import type { KnownEvent } from "@heddle/contracts"
import { decodeEvent, fillContent } from "@heddle/core/ports"
import type { Faults } from "./faults.ts"

interface Statement<Row> {
  run: (...values: ReadonlyArray<unknown>) => unknown
  readonly all: (...values: ReadonlyArray<unknown>) => ReadonlyArray<Row>
}

interface Connection {
  readonly readonly: boolean
  prepare: <Row>(this: Connection, sql: string) => Statement<Row>
  readonly close: () => void
}

interface EventRow {
  readonly type: string
  readonly head: string
  readonly data: string
  readonly body: string | null
}

const Sqlite: { new (file: string, options: { readonly: true }): Connection; prototype: Connection } = createRequire(
  import.meta.url,
)("better-sqlite3")
const { prepare } = Sqlite.prototype

/**
 * Stands between the engine and SQLite, so that the engine needs no seam for faults. `onCommit` comes
 * before the engine hears that its commit succeeded.
 */
export const tapSqlite = (faults: Faults, onCommit: () => void) => {
  const connections = new Set<Connection>()
  let writing = false

  Sqlite.prototype.prepare = function <Row>(this: Connection, sql: string) {
    const statement = (prepare<Row>).call(this, sql)
    connections.add(this)
    if (this.readonly) return statement
    const run = statement.run.bind(statement)
    statement.run = (...values) => {
      const commits = writing && sql === "COMMIT"
      if (writing && sql !== "ROLLBACK") faults.pass(commits ? "commit" : "statement")
      const result = run(...values)
      writing = sql === "BEGIN IMMEDIATE" || (writing && !commits && sql !== "ROLLBACK")
      if (commits) {
        onCommit()
        faults.pass("committed")
      }
      return result
    }
    return statement
  }

  return {
    /** As the death of their process does: an open transaction is lost, and the folder's lock is free. */
    closeAll: (): void => {
      for (const connection of connections) connection.close()
      connections.clear()
      writing = false
    },
  }
}

/** Reads what is committed, through a connection and queries of its own. */
export const openLog = (file: string) => {
  const connection = new Sqlite(file, { readonly: true })
  const query = <Row>(sql: string) => (prepare<Row>).call(connection, sql)
  const ends = query<{ id: string; sequence: number }>(`
    SELECT thread_id AS id, (SELECT max(sequence) FROM events e WHERE e.thread_id = s.thread_id) AS sequence
    FROM streams s WHERE thread_id NOT IN (SELECT thread_id FROM stagings) ORDER BY position`)
  const events = query<EventRow>(`
    SELECT type, body, json_patch(
      json_object('threadId', thread_id, 'sequence', sequence, 'at', strftime('%Y-%m-%dT%H:%M:%fZ', at / 1000.0, 'unixepoch')),
      json_object('commandId', command_id)
    ) AS head, data FROM events LEFT JOIN contents USING (thread_id, sequence)
    WHERE thread_id = ? AND sequence > ? ORDER BY sequence`)
  const receipt = query("SELECT 1 FROM receipts WHERE thread_id = ? AND command_id = ?")

  return {
    ends: () => ends.all(),
    after: (threadId: string, sequence: number): ReadonlyArray<KnownEvent> =>
      events.all(threadId, sequence).map(({ type, head, data, body }) => {
        const event = decodeEvent(threadId, type, data)
        if (body !== null) fillContent(event, body)
        return { ...JSON.parse(head), ...event }
      }),
    hasReceipt: (threadId: string, commandId: string): boolean => receipt.all(threadId, commandId).length > 0,
    close: () => connection.close(),
  }
}

export type Log = ReturnType<typeof openLog>
