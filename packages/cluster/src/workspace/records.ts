/** What the database records of folders: their homes, and the runs at work in them. */
import { hostname } from "node:os"
import { type Query, query, queryOne } from "@heddle/core/ports"
import * as Effect from "effect/Effect"
import { sql } from "../postgres/dialect.ts"
import { keysAround, privateFolderKey } from "./placeKeys.ts"

/** None of these is a projection: they say where files are, which the log does not. */
export const workspaceSchema: ReadonlyArray<string> = [
  // A data or shared folder, and where it was last seen.
  `CREATE TABLE homes (id text PRIMARY KEY, host text NOT NULL, path text NOT NULL)`,
  // A private folder has no home for as long as it has never held anything.
  `CREATE TABLE private_folders (name text PRIMARY KEY, home text)`,
  // A row counts only until its run has ended.
  `CREATE TABLE occupants (
    run_id text PRIMARY KEY, thread_id text NOT NULL, place text NOT NULL, home text NOT NULL, captured boolean NOT NULL
  )`,
  // It finds prefixes, and takes paths of any length.
  `CREATE INDEX occupants_by_place ON occupants USING spgist (place)`,
]

/** A run, in the place where it took its first snapshot. */
export interface OccupantRow {
  readonly run_id: string
  readonly thread_id: string
  readonly place: string
  readonly home: string
  readonly captured: 0 | 1
}

export interface Occupant extends OccupantRow {
  readonly at_work: 0 | 1
}

/**
 * A dead runner's run stays a neighbour until its new owner ends it. Written with EXISTS, this would let the planner
 * begin with all the runs.
 */
const IS_AT_WORK = sql.literal("coalesce((SELECT ended_at IS NULL FROM runs WHERE id = occupants.run_id), false)")

/** The occupants of these places, and of those inside and around them. */
export const selectRelated = (keys: ReadonlyArray<string>) => sql<Occupant>`
  SELECT *, ${IS_AT_WORK} AS at_work FROM (
    SELECT found.* FROM unnest(${keys}::text[]) key, LATERAL (SELECT * FROM occupants WHERE place ^@ key OFFSET 0) found
    UNION
    SELECT found.* FROM unnest(${[...new Set(keys.flatMap(keysAround))]}::text[]) key,
      LATERAL (SELECT * FROM occupants WHERE place = key OFFSET 0) found) occupants
  ORDER BY run_id`

export const insertOccupants = (rows: ReadonlyArray<OccupantRow>) => {
  const all = (column: keyof OccupantRow) => rows.map((row) => row[column])
  return sql`
    INSERT INTO occupants (run_id, thread_id, place, home, captured)
    SELECT * FROM unnest(${all("run_id")}::text[], ${all("thread_id")}::text[], ${all("place")}::text[],
      ${all("home")}::text[], ${all("captured")}::boolean[])
    ON CONFLICT (run_id) DO UPDATE SET captured = excluded.captured`
}

/** It does not wait for the disk, since an ended run's row that a crash brings back counts for nothing. */
export const deleteEnded = (runIds: ReadonlyArray<string>) => sql`
  DELETE FROM occupants USING set_config('synchronous_commit', 'off', true) WHERE run_id = ANY (ARRAY(
    SELECT run_id FROM occupants WHERE run_id = ANY (${runIds}) AND NOT ${IS_AT_WORK} FOR UPDATE SKIP LOCKED))`

export interface Home {
  readonly host: string
  readonly path: string
}

export interface FolderRow {
  readonly name: string
  /** Null while the folder has never held anything. */
  readonly home: string | null
  readonly run_id: string | null
  /** The home in which that run works. */
  readonly run_home: string
}

export const registerHome = (id: string, path: string): Query<unknown> =>
  query(
    (sql) => sql`
      INSERT INTO homes (id, host, path) VALUES (${id}, ${hostname()}, ${path})
      ON CONFLICT (id) DO UPDATE SET host = excluded.host, path = excluded.path`,
  )

export const readHome = (id: string): Query<Home | null> =>
  queryOne((sql) => sql<Home>`SELECT host, path FROM homes WHERE id = ${id}`)

export const knowsAnyHome = (ids: ReadonlyArray<string>): Query<boolean> =>
  Effect.exists(ids, (id) => Effect.map(readHome(id), (home) => home !== null))

/** One row for each run at work in a folder that has a record, and at least one for the folder. */
export const readFolders = (names: ReadonlyArray<string>): Query<ReadonlyArray<FolderRow>> =>
  query(
    (sql) => sql<FolderRow>`
      SELECT f.name, f.home, at_work.run_id, at_work.home AS run_home
      FROM unnest(${names}::text[], ${names.map(privateFolderKey)}::text[]) wanted (name, key)
      JOIN LATERAL (SELECT * FROM private_folders WHERE name = wanted.name OFFSET 0) f ON true
      LEFT JOIN LATERAL (SELECT * FROM occupants WHERE place ^@ key AND ${IS_AT_WORK} OFFSET 0) at_work ON true`,
  )

/** Gives the folder's home, which is the first that anyone claimed. A claim of null only makes a record. */
export const claimFolder = (name: string, home: string | null): Query<string | null> =>
  queryOne(
    (sql) => sql<{ home: string | null }>`
      INSERT INTO private_folders (name, home) VALUES (${name}, ${home})
      ON CONFLICT (name) DO UPDATE SET home = COALESCE(private_folders.home, excluded.home) RETURNING home`,
  ).pipe(Effect.map((row) => row?.home ?? null))

export const forgetFolder = (name: string): Query<unknown> =>
  query((sql) => sql`DELETE FROM private_folders WHERE name = ${name}`)

/** A run that ended before it reached its provider has made no last visit. */
export const forgetEndedOccupants: Query<unknown> = query(
  (sql) => sql`
    DELETE FROM occupants WHERE run_id IN (
      SELECT run_id FROM occupants WHERE NOT ${IS_AT_WORK} FOR UPDATE SKIP LOCKED)`,
)
