import type { StorageFailed } from "@heddle/contracts"
import * as Effect from "effect/Effect"
import type { StoreOpenError } from "../store/errors.ts"
import { requireStore } from "../store/sqlite.ts"
import type { SnapshotError } from "../workspace/Snapshots.ts"

/** What was freed, or in a dry run what would be. */
export interface Garbage {
  readonly snapshots: { readonly objects: number; readonly bytes: number }
  readonly blobs: { readonly count: number; readonly bytes: number }
  readonly folders: {
    readonly removed: ReadonlyArray<string>
    readonly kept: ReadonlyArray<{ readonly path: string; readonly reason: string }>
  }
  readonly databaseBytes: number
}

export const collectGarbage = (
  data: string,
  _options: { readonly dryRun?: boolean } = {},
): Effect.Effect<Garbage, StoreOpenError | StorageFailed | SnapshotError> =>
  Effect.as(requireStore(data), {
    snapshots: { objects: 0, bytes: 0 },
    blobs: { count: 0, bytes: 0 },
    folders: { removed: [], kept: [] },
    databaseBytes: 0,
  })
