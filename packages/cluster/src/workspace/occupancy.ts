import {
  type Neighbour,
  Occupancy,
  type Place,
  partsOf,
  placeOf,
  privateFolder,
  type Roots,
  realFolder,
  type Visit,
} from "@heddle/core/ports"
import * as Effect from "effect/Effect"
import type { SharedDisk } from "./homeIds.ts"
import type { WithLock } from "./locks.ts"
import { isInHome, keyOf, placeAt } from "./placeKeys.ts"
import type { OccupantRow } from "./records.ts"

/** How many folders a runner captures or restores at a time, and how many it makes or removes. */
const MOST_VISITS = 128
const MOST_MADE = 16

/** A key with nothing around or inside it. */
const keyApart = (kind: string, name: string): string => `${kind}:${name.replaceAll("/", "\\")}/`

/** A visit locks its folder, and shares the locks of those around it. It takes two round trips. */
export const makeOccupancy = (
  { data, shared }: Roots,
  { disk, homeIds }: SharedDisk,
  locks: (most: number) => WithLock,
): Effect.Effect<Occupancy["Type"]> =>
  Effect.gen(function* () {
    const realShared = yield* realFolder(shared)
    const realData = yield* realFolder(data)
    // What is in the first root is looked at with direct calls.
    const roots = disk.isDirect ? [realShared, realData] : [realData, realShared]
    const [visiting, making, inRepository] = [locks(MOST_VISITS), locks(MOST_MADE), locks(MOST_MADE)]
    const expected = new Set<string>()

    const neighbourOf = (own: Place, row: OccupantRow): Neighbour => {
      const place = placeAt(realShared, row.place)
      return { threadId: row.thread_id, runId: row.run_id, place, captured: row.captured === 1, ...partsOf(own, place) }
    }

    const visit = <A, E, R>(threadId: string, folder: string, work: (visit: Visit) => Effect.Effect<A, E, R>) =>
      Effect.gen(function* () {
        const place = yield* placeOf(roots, folder)
        const key = keyOf(realShared, place)
        const homes = isInHome(key) ? yield* homeIds : []
        // A private folder by the same name in another home is another folder.
        const isBeside = (row: OccupantRow) =>
          row.thread_id !== threadId && (!isInHome(key) || homes.includes(row.home))
        const here = { thread_id: threadId, place: key, home: homes[0] ?? "" }

        return yield* visiting({ folder: place.path, key }, ({ occupants, enter, whileHeld }) =>
          work({
            place,
            neighbours: occupants.filter(isBeside).map((row) => neighbourOf(place, row)),
            enter: ({ runId, captured }) =>
              Effect.sync(() => {
                if (expected.has(runId)) enter({ ...here, run_id: runId, captured: captured ? 1 : 0 })
              }),
            whileHeld,
          }),
        )
      })

    return Occupancy.of({
      visit,
      expect: (runId) => Effect.sync(() => void expected.add(runId)),
      leave: (runId) => Effect.sync(() => void expected.delete(runId)),
      making: (threadId, work) =>
        making({ folder: privateFolder(shared, threadId), key: keyApart("making", threadId) }, ({ whileHeld }) =>
          work(whileHeld),
        ),
      inRepository: (repository) => (work) =>
        inRepository({ folder: repository, key: keyApart("worktrees", repository) }, () => work),
    })
  })
