import type { FolderNotFound, StorageFailed } from "@heddle/contracts"
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import type { ThreadState } from "../domain/thread.ts"
import type { RunRow } from "../projection/tables.ts"

type Reaching<A> = Effect.Effect<A, FolderNotFound | StorageFailed>

/**
 * Which data or shared folder is the home of each private folder. Where several serve one store, what lies at a
 * private folder's path may be a stale copy, and nothing there need not mean that it is empty.
 */
export class Homes extends Context.Tag("heddle/Homes")<
  Homes,
  {
    /** The private folders are on the data folder's disk, where a direct call blocks no more than the store's own. */
    readonly isOnOwnDisk: boolean
    /** Fails if the thread's private folder holds files that this process cannot reach. */
    readonly confirm: (thread: ThreadState) => Reaching<void>
    /** The same, before Heddle itself writes files there. */
    readonly fill: (thread: ThreadState) => Reaching<void>
    /**
     * Notes what a run has left, before its end is stored. `untouched` is an empty folder elsewhere, in which it
     * did nothing. Fails if the run's files are not here.
     */
    readonly afterRun: (thread: ThreadState, run: RunRow) => Reaching<"here" | "untouched">
    /** An isolated fork's folder is being made here, before its thread. */
    readonly made: (threadId: string) => Reaching<void>
    /** That thread did not come to be. */
    readonly removed: (threadId: string) => Effect.Effect<void, StorageFailed>
  }
>() {}

/** A store in the data folder has no other home. */
export const onlyHome: Homes["Type"] = {
  isOnOwnDisk: true,
  confirm: () => Effect.void,
  fill: () => Effect.void,
  afterRun: () => Effect.succeed("here"),
  made: () => Effect.void,
  removed: () => Effect.void,
}
