import Sqlite from "better-sqlite3"
import * as Effect from "effect/Effect"
import { SqlExecutor } from "../../src/store/Database.ts"
import { connect } from "../../src/store/sqlite/connection.ts"
import { databaseFile } from "../../src/store/sqlite/layer.ts"

/** A connection of the test's own to a data folder's store. */
export const openFile = (data: string) =>
  Effect.acquireRelease(
    Effect.sync(() => new Sqlite(databaseFile(data))),
    (file) => Effect.sync(() => file.close()),
  )

export const execute = (data: string, statements: string): Effect.Effect<void> =>
  Effect.scoped(Effect.map(openFile(data), (file) => void file.exec(statements)))

export const writeBeside = (data: string, work) =>
  Effect.gen(function* () {
    const session = yield* connect(databaseFile(data), false)
    yield* Effect.all([
      session.execute("BEGIN"),
      Effect.provideService(work, SqlExecutor, session),
      session.execute("COMMIT"),
    ])
  }).pipe(Effect.scoped)

export const copyStore = (from: string, to: string): Effect.Effect<void> =>
  execute(from, `VACUUM INTO '${databaseFile(to)}'`)

/** Until the scope closes, an insert into the table fails and undoes its transaction, as on a full disk. */
export const failingInserts = (data: string, table: string, when = "TRUE") =>
  Effect.acquireRelease(
    execute(
      data,
      `CREATE TRIGGER full BEFORE INSERT ON ${table} WHEN ${when} BEGIN SELECT RAISE(ROLLBACK, 'disk is full'); END`,
    ),
    () => execute(data, "DROP TRIGGER full"),
  )
