/**
 * How a process learns whether a write was stored, when the answer to its COMMIT is lost. Each write begins by
 * putting its number in the row of a writer, which has one write at a time. The row then tells which was stored last.
 */
import { randomUUID } from "node:crypto"
import type { Connection } from "./Connection.ts"

export const commitMarkSchema: ReadonlyArray<string> = [
  `CREATE TABLE commit_marks (
    writer uuid PRIMARY KEY, number bigint NOT NULL, retired boolean NOT NULL, at timestamptz NOT NULL DEFAULT now()
  ) WITH (fillfactor = 20)`,
]

export const dropOldMarks = `DELETE FROM commit_marks WHERE at < now() - interval '30 days'`

export interface Mark {
  readonly writer: string
  readonly number: number
}

export const firstMark = (): Mark => ({ writer: randomUUID(), number: 1 })

/** The error with which `PUT_MARK` stops a write. */
export const NOT_NULL_VIOLATION = "23502"

/**
 * Its values are the writer, the number, and the holder and format that the store must have. It fails if the store has
 * others, or the writer is retired. It has to fail, since the rest of the write is already on its way.
 */
export const PUT_MARK = `
  INSERT INTO commit_marks AS mark (writer, number, retired)
  VALUES ($1, (SELECT $2::bigint FROM heddle_store WHERE holder = $3 AND format = $4), false)
  ON CONFLICT (writer) DO UPDATE SET number = CASE WHEN NOT mark.retired THEN excluded.number END, at = now()`

/** It waits for the write if that is still running, and retires the writer in case the write has yet to arrive. */
export const wasStored = async (connection: Connection, { writer, number }: Mark): Promise<boolean> => {
  const { rows } = await connection.send(
    `INSERT INTO commit_marks (writer, number, retired) VALUES ($1, 0, true)
    ON CONFLICT (writer) DO UPDATE SET retired = true, at = now() RETURNING number`,
    [writer],
  )
  return rows[0].number === number
}
