import type { Statement } from "@effect/sql/Statement"
import type { Roots } from "@heddle/core/ports"
import {
  type Locked,
  makePlaceLock,
  type Neighbour,
  Occupancy,
  type Place,
  partsOf,
  placeOf,
  privateFolder,
  realFolder,
  type Visit,
} from "@heddle/core/ports"
import * as Effect from "effect/Effect"
import { sql } from "../postgres/dialect.ts"
import { readHomeIds } from "./homeIds.ts"
import { CONNECTIONS, type WithLock } from "./locks.ts"
import { isInHome, keyOf, keysAround, placeAt } from "./placeKeys.ts"

interface OccupantRow {
  readonly run_id: string
  readonly thread_id: string
  readonly place: string
  readonly home: string
  readonly captured: 0 | 1
}

/** So a dead runner's run stays a neighbour until its new owner ends it. */
export const IS_AT_WORK = "EXISTS (SELECT 1 FROM runs r WHERE r.id = occupants.run_id AND r.ended_at IS NULL)"

const selectRelated = (key: string) => sql`
  SELECT * FROM occupants
  WHERE (place ^@ ${key} OR place = ANY (${keysAround(key)})) AND ${sql.literal(IS_AT_WORK)}
  ORDER BY run_id`

const insert = ({ run_id, thread_id, place, home, captured }: OccupantRow) => sql`
  INSERT INTO occupants (run_id, thread_id, place, home, captured)
  VALUES (${run_id}, ${thread_id}, ${place}, ${home}, ${captured})
  ON CONFLICT (run_id) DO UPDATE SET captured = excluded.captured`

const deleteEnded = (key: string) => sql`DELETE FROM occupants WHERE place = ${key} AND NOT ${sql.literal(IS_AT_WORK)}`

/** An ended run's row that a crash brings back counts for nothing. */
const UNSYNCED = sql`SET LOCAL synchronous_commit = off`

/** A visit locks its folder, and shares the locks of those around it. It takes two round trips. */
export const makeOccupancy = ({ data, shared }: Roots, withLock: WithLock): Effect.Effect<Occupancy["Type"]> =>
  Effect.gen(function* () {
    const realShared = yield* realFolder(shared)
    const roots = [realShared, yield* realFolder(data)]
    // This runner's visits to one folder queue here, and so take one connection between them.
    const ownLock = makePlaceLock()
    const expected = new Set<string>()
    // Each takes a second connection for its repository, so together they must not hold them all.
    const makers = yield* Effect.makeSemaphore(CONNECTIONS / 2)

    const neighbourOf = (own: Place, row: OccupantRow): Neighbour => {
      const place = placeAt(realShared, row.place)
      return { threadId: row.thread_id, runId: row.run_id, place, captured: row.captured === 1, ...partsOf(own, place) }
    }

    const visitPlace = <A, E, R>(threadId: string, place: Place, work: (visit: Visit) => Effect.Effect<A, E, R>) =>
      Effect.gen(function* () {
        const key = keyOf(realShared, place)
        const homes = isInHome(key) ? yield* readHomeIds(shared) : []
        // A private folder by the same name in another home is another folder.
        const isBeside = (row: OccupantRow) =>
          row.thread_id !== threadId && (!isInHome(key) || homes.includes(row.home))
        const entries: Array<Statement<unknown>> = []
        const enter: Visit["enter"] = ({ runId, captured }) =>
          Effect.sync(() => {
            const row: OccupantRow = {
              run_id: runId,
              thread_id: threadId,
              place: key,
              home: homes[0] ?? "",
              captured: captured ? 1 : 0,
            }
            if (expected.has(runId)) entries.push(insert(row))
          })

        return yield* withLock(
          {
            folder: place.path,
            shared: keysAround(key),
            exclusive: key,
            select: selectRelated(key),
            onSuccess: () => [...(entries.length > 0 ? entries : [UNSYNCED]), deleteEnded(key)],
          },
          (rows: ReadonlyArray<OccupantRow>, whileHeld: Locked) =>
            work({ place, neighbours: rows.filter(isBeside).map((row) => neighbourOf(place, row)), enter, whileHeld }),
        )
      })

    return Occupancy.of({
      visit: (threadId, folder, work) =>
        Effect.flatMap(placeOf(roots, folder), (place) => ownLock(place)(visitPlace(threadId, place, work))),
      expect: (runId) => Effect.sync(() => void expected.add(runId)),
      leave: (runId) => Effect.sync(() => void expected.delete(runId)),
      making: (threadId, work) =>
        withLock(
          { folder: privateFolder(shared, threadId), shared: [], exclusive: `making:${threadId}` },
          (_, whileHeld) => work(whileHeld),
        ).pipe(makers.withPermits(1)),
      inRepository: (repository) => (work) =>
        withLock({ folder: repository, shared: [], exclusive: `worktrees:${repository}` }, () => work),
    })
  })
