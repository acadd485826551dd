import { execFileSync } from "node:child_process"
import { join } from "node:path"
import { findPostgres } from "@heddle/testkit/postgres"
import * as Effect from "effect/Effect"
import { SqlExecutor } from "../../../core/src/store/Database.ts"
import type { StoreAccess } from "../../../core/test/store/access.ts"
import { openConnections } from "../../src/postgres/Connections.ts"
import { postgresLayer } from "../../src/postgres/layer.ts"
import { Statements } from "../../src/postgres/transactions.ts"
import { freshDatabase, sql } from "./world.ts"

export const runTool = (name: string, flags: ReadonlyArray<string>, input = ""): string =>
  execFileSync(join(findPostgres(process.env), name), flags, { input, encoding: "utf8", env: {}, maxBuffer: 2 ** 28 })

export const psql = (url: string, input: string) => runTool("psql", ["-qX", "--set=ON_ERROR_STOP=1", url], input)

/** `%1$I` stands for the table. */
const forEachTable = (statements: string): string => `
  DO $$ DECLARE each name; BEGIN
    FOR each IN SELECT tablename FROM pg_tables WHERE schemaname = 'public' LOOP EXECUTE format('${statements}', each); END LOOP;
  END $$`

/** It blocks, so that nothing of the engine runs between the crash and the copy. */
const freeze = (url: string): Effect.Effect<void> => {
  const copy = forEachTable("CREATE TABLE frozen.%1$I AS TABLE %1$I")
  psql(url, `BEGIN ISOLATION LEVEL REPEATABLE READ; CREATE SCHEMA frozen; ${copy}; COMMIT`)
  const putBack = forEachTable("DELETE FROM %1$I; INSERT INTO %1$I TABLE frozen.%1$I")
  return sql(url, `SET session_replication_role = replica; ${putBack}; DROP SCHEMA frozen CASCADE`)
}

const failingInserts = (url: string, table: string, when = "TRUE") =>
  Effect.acquireRelease(
    sql(
      url,
      `CREATE FUNCTION fill() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN RAISE 'disk is full'; END $$;
      CREATE TRIGGER fill BEFORE INSERT ON ${table} FOR EACH ROW WHEN (${when}) EXECUTE FUNCTION fill()`,
    ),
    () => sql(url, "DROP FUNCTION fill CASCADE"),
  )

/** A connection of the test's own, as the store makes them. */
const openConnection = (url: string) =>
  Effect.flatMap(openConnections(url, 60_000), (connections) => Effect.promise(() => connections.connect()))

const writeBeside = (url: string, work) =>
  Effect.gen(function* () {
    const statements = new Statements(yield* openConnection(url), "write")
    void statements.send("BEGIN")
    yield* Effect.provideService(work, SqlExecutor, statements.executor)
    yield* Effect.promise(() => statements.send("COMMIT"))
    if (statements.failure !== null) yield* Effect.die(statements.failure.cause)
  }).pipe(Effect.scoped)

export const postgresAt = (url: string): StoreAccess => ({
  kind: "postgres",
  writer: postgresLayer({ url, role: "alone" }),
  reader: postgresLayer({ url, role: "reader" }),
  freeze: () => freeze(url),
  execute: (statements) => sql(url, statements),
  writeBeside: (work) => writeBeside(url, work),
  copy: Effect.map(freshDatabase, (to) => {
    psql(to, runTool("pg_dump", [url]))
    return postgresAt(to)
  }),
  failingInserts: (table, when) => failingInserts(url, table, when),
  everything: () =>
    runTool("pg_dump", ["--data-only", url]).replace(/\\\\x([0-9a-f]+)/g, (_, hex) => `${Buffer.from(hex, "hex")}`),
})
