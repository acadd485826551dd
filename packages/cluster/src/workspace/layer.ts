import type { Workspaces } from "@heddle/core/ports"
import { Database, diskAt, Homes, Occupancy, protectOwnFiles, StoreUnreadable } from "@heddle/core/ports"
import { requireSharedFolder } from "@heddle/core/sharedFolder"
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import { homeIdsOf, takeHome } from "./homeIds.ts"
import { makeHomes, startFolderReads } from "./homes.ts"
import { makeLocks } from "./locks.ts"
import { makeOccupancy } from "./occupancy.ts"
import { forgetEndedOccupants } from "./records.ts"

/** The `workspaces` of every engine on a PostgreSQL store, a lone one too. `url` is the store's. */
export const workspacesOnPostgres =
  ({ url }: { readonly url: string }): Workspaces =>
  (roots) =>
    Layer.scopedContext(
      Effect.gen(function* () {
        const { shared } = roots
        const database = yield* Database
        yield* requireSharedFolder(shared)
        if (shared !== roots.data) yield* protectOwnFiles(shared)
        yield* Effect.zipRight(takeHome(shared), database.write(forgetEndedOccupants)).pipe(
          Effect.mapError(({ message }) => new StoreUnreadable({ message })),
        )

        const disk = diskAt(shared, roots.data)
        const sharedDisk = { disk, homeIds: homeIdsOf(shared, disk) }
        const homes = makeHomes(shared, sharedDisk, yield* startFolderReads(database), database)
        const occupancy = yield* makeOccupancy(roots, sharedDisk, yield* makeLocks(url))
        return Context.make(Occupancy, occupancy).pipe(Context.add(Homes, homes))
      }),
    )
