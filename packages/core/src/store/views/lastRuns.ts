/**
 * Part of migration 2, on SQLite and PostgreSQL. It gives each thread's state the `lastRun` that its log gives, to the
 * byte, which is why that is the state's first field. `quoted` is SQL for a column's text as a JSON string, and
 * `runCount` for that of the state: rows past it are those of an import that was cut off.
 */
export const addLastRuns = (quoted: (column: string) => string, runCount: string): string => `
  UPDATE threads SET state = '{"lastRun":' || coalesce((
    SELECT '{"id":' || ${quoted("runs.id")} || ',"outcome":' || ${quoted("runs.outcome")}
      || ',"error":' || coalesce(runs.error, 'null') || '}'
    FROM runs
    WHERE runs.thread_id = threads.id AND threads.deleted = 0 AND runs.ordinal <= ${runCount}
      AND runs.started_sequence IS NOT NULL AND runs.ended_at IS NOT NULL
    ORDER BY runs.started_sequence DESC LIMIT 1
  ), 'null') || ',' || substr(state, 2)`
