import { hostname } from "node:os"
import { type Query, query, queryOne } from "@heddle/core/ports"
import * as Effect from "effect/Effect"
import { IS_AT_WORK } from "./occupancy.ts"
import { privateFolderKey } from "./placeKeys.ts"

export interface Home {
  readonly host: string
  readonly path: string
}

export interface RunElsewhere {
  readonly run_id: string
  readonly home: string
}

export interface FolderRecord {
  /** Null while it has never held anything, and undefined if there is no record. */
  readonly home: string | null | undefined
  /** The runs at work in a folder by its name in another home. */
  readonly elsewhere: ReadonlyArray<RunElsewhere>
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

export const readFolder = (name: string, ownHomes: ReadonlyArray<string>): Query<FolderRecord> =>
  query(
    (sql) => sql<{ home: string | null; run_id: string | null; run_home: string }>`
      SELECT f.home, occupants.run_id, occupants.home AS run_home FROM private_folders f
      LEFT JOIN occupants ON occupants.place ^@ ${privateFolderKey(name)} AND ${sql.literal(IS_AT_WORK)}
      WHERE f.name = ${name}`,
  ).pipe(
    Effect.map((rows) => ({
      home: rows[0]?.home,
      elsewhere: rows.flatMap(({ run_id, run_home }) =>
        run_id === null || ownHomes.includes(run_home) ? [] : { run_id, home: run_home },
      ),
    })),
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
      SELECT run_id FROM occupants WHERE NOT ${sql.literal(IS_AT_WORK)} FOR UPDATE SKIP LOCKED)`,
)
