import { stat } from "node:fs/promises"
import * as Effect from "effect/Effect"
import { ProviderFailed } from "../../provider/errors.ts"
import { rootMessage } from "../errors.ts"
import { connect } from "./connection.ts"

/** A rewrite holds up this process, and the file's other writers. */
const LARGEST_REWRITTEN = 32 * 2 ** 20

/** Runs a query on an agent program's SQLite file, and writes nothing to it. */
export const selectFrom = (file: string, text: string, values: ReadonlyArray<string | number>) =>
  Effect.scoped(Effect.flatMap(connect(file, true), ({ sql, run }) => run(sql.unsafe<object>(text, values)))).pipe(
    Effect.mapError((failure) => new ProviderFailed({ message: `${file} cannot be read: ${rootMessage(failure)}.` })),
  )

/**
 * Takes deleted rows out of the free space and the write-ahead log of an agent program's SQLite file, where they would
 * stay readable. It changes no row, and SQLite's locks make it safe beside the program. A large file only loses its free pages.
 */
export const dropDeletedRows = (file: string): Effect.Effect<void> =>
  Effect.gen(function* () {
    const stats = yield* Effect.promise(() => stat(file).catch(() => null))
    if (stats === null) return
    const { execute } = yield* connect(file, false)
    const shrink = stats.size <= LARGEST_REWRITTEN ? "VACUUM" : "PRAGMA incremental_vacuum"
    yield* Effect.forEach(["PRAGMA busy_timeout = 1000", shrink, "PRAGMA wal_checkpoint(TRUNCATE)"], execute)
  }).pipe(
    Effect.scoped,
    Effect.catchAll((failure) =>
      Effect.logWarning(`The free space of ${file} may still hold text of a deleted thread: ${rootMessage(failure)}`),
    ),
  )
