import * as Effect from "effect/Effect"
import { identity } from "effect/Function"
import * as Layer from "effect/Layer"
import type { Database } from "../store/Database.ts"
import type { StoreOpenError } from "../store/errors.ts"
import { Homes, onlyHome } from "./Homes.ts"
import { type Neighbour, Occupancy, type Occupant, type Visit } from "./Occupancy.ts"
import { makePlaceLock, type Place, partsOf, placeOf, realFolder, related } from "./place.ts"

/** Absolute paths. They are the same unless runners share a folder. */
export interface Roots {
  readonly data: string
  readonly shared: string
}

/** How the processes that serve one store agree on its folders. */
export type Workspaces = (roots: Roots) => Layer.Layer<Occupancy | Homes, StoreOpenError, Database>

/** This needs no storage, since recovery ends every run before another starts. */
const occupancyInMemory = ({ data, shared }: Roots): Effect.Effect<Occupancy["Type"]> =>
  Effect.gen(function* () {
    const roots = yield* Effect.forEach(new Set([data, shared]), realFolder)
    const lock = makePlaceLock()
    /** Null until the run's first snapshot. */
    const runs = new Map<string, Occupant | null>()

    const neighboursOf = (threadId: string, place: Place): ReadonlyArray<Neighbour> => {
      const neighbours: Array<Neighbour> = []
      for (const run of runs.values()) {
        if (run === null || run.threadId === threadId || !related(place, run.place)) continue
        neighbours.push({ ...run, ...partsOf(place, run.place) })
      }
      return neighbours
    }

    const visitOf = (threadId: string, place: Place): Visit => ({
      place,
      neighbours: neighboursOf(threadId, place),
      enter: (run) =>
        Effect.sync(() => {
          if (runs.has(run.runId)) runs.set(run.runId, { ...run, threadId, place })
        }),
      whileHeld: identity,
    })

    return Occupancy.of({
      visit: (threadId, folder, work) =>
        Effect.flatMap(placeOf(roots, folder), (place) =>
          lock(place)(Effect.suspend(() => work(visitOf(threadId, place)))),
        ),
      expect: (runId) => Effect.sync(() => void runs.set(runId, null)),
      leave: (runId) => Effect.sync(() => void runs.delete(runId)),
      making: (_threadId, work) => work(identity),
      inRepository: () => identity,
    })
  })

/** For a store that one process has to itself. */
export const localWorkspaces: Workspaces = (roots) =>
  Layer.merge(Layer.effect(Occupancy, occupancyInMemory(roots)), Layer.succeed(Homes, onlyHome))
