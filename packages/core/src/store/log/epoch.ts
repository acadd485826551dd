import * as Effect from "effect/Effect"
import type { ProviderThreadRow } from "../../projection/tables.ts"
import { type Query, query, queryOne } from "../Database.ts"

/** A restore from a backup uses sequences a second time, so each has an id. A store that was never restored has none. */
export const readEpoch: Query<string | undefined> = Effect.map(
  queryOne((sql) => sql<{ id: string }>`SELECT id FROM epoch`),
  (row) => row?.id,
)

export const beginEpoch = (id: string): Query<void> =>
  Effect.all([
    query((sql) => sql`DELETE FROM epoch`),
    query((sql) => sql`INSERT INTO epoch VALUES (${id})`),
    query((sql) => sql`DELETE FROM restored_streams`),
    query(
      (sql, { integerAt }) =>
        sql`INSERT INTO restored_streams SELECT id, ${integerAt("state", "sequence")} FROM threads`,
    ),
  ])

/** Such a native thread may have gone on after the backup was taken, with turns that this log never saw. */
export const predatesRestore = ({ thread_id, opened_sequence }: ProviderThreadRow): Query<boolean> =>
  queryOne(
    (sql) => sql`SELECT 1 FROM restored_streams WHERE thread_id = ${thread_id} AND sequence >= ${opened_sequence}`,
  ).pipe(Effect.map((row) => row !== null))
