import { type HeddleError, StorageFailed, WorkspaceFailed } from "@heddle/contracts"
import * as Effect from "effect/Effect"
import type { Copy } from "../domain/commands/fork.ts"
import { Settings } from "../Settings.ts"
import { Database } from "../store/Database.ts"
import { readThread } from "../store/views/threads.ts"
import { type Locked, Occupancy } from "./Occupancy.ts"
import type { Original } from "./original.ts"
import { SnapshotError, Snapshots } from "./Snapshots.ts"
import { noteStep, readSetup } from "./setup.ts"
import {
  checkOutLeftOut,
  createIsolatedFolder,
  type Guard,
  type IsolatedFolder,
  includeFiles,
  removeIsolatedFolder,
  trackCopiedFiles,
} from "./worktrees/index.ts"

type Services = Database | Occupancy | Snapshots | Settings

const guardOf =
  (locked: Locked): Guard =>
  (work) =>
    Effect.mapError(locked(work), ({ message }) => new SnapshotError({ message }))

export const ownerOf = (threadId: string, whileHeld: Locked) =>
  Effect.gen(function* () {
    const occupancy = yield* Occupancy
    const inRepository = (repository: string) => guardOf(occupancy.inRepository(repository))
    return { data: (yield* Settings).shared, threadId, locks: { inRepository, whileHeld: guardOf(whileHeld) } }
  })

const exists = (threadId: string): Effect.Effect<boolean, StorageFailed, Database> =>
  Effect.flatMap(Database, ({ read }) => Effect.map(read(readThread(threadId)), (thread) => thread !== null))

/** A commit whose answer was lost has made the thread all the same, and so may another runner. */
const discardCopy = (threadId: string): Effect.Effect<void, never, Services> =>
  Effect.flatMap(Occupancy, ({ making }) =>
    making(threadId, (whileHeld) =>
      Effect.gen(function* () {
        if (yield* exists(threadId)) return
        yield* removeIsolatedFolder(yield* ownerOf(threadId, whileHeld))
        yield* whileHeld((yield* Settings).homes.removed(threadId))
      }),
    ),
  ).pipe(Effect.catchAll(({ message }) => Effect.logWarning(message)))

const madeElsewhere = (threadId: string): StorageFailed =>
  new StorageFailed({
    message: `Another runner has made thread "${threadId}" meanwhile. Send the command again with the same id.`,
  })

/** Gives the folder the snapshot's files, if there is one, and then the included ones. Gives what it began with. */
const fill = (isolated: IsolatedFolder, wanted: string | null, whileHeld: Locked) =>
  Effect.gen(function* () {
    const { root, folder } = isolated
    const { data, shared } = yield* Settings
    const snapshots = yield* Snapshots
    let start = wanted
    if (start !== null && isolated.isEmpty) {
      const leftOut = yield* whileHeld(snapshots.fill(folder, start))
      yield* whileHeld(checkOutLeftOut(isolated, leftOut))
    } else {
      const { snapshot } = yield* snapshots.capture(folder)
      start ??= snapshot
      yield* whileHeld(snapshots.apply(folder, { from: snapshot, to: start }))
    }
    yield* whileHeld(trackCopiedFiles(isolated))
    // The copy's ignore rules may be older than the source's, and then a snapshot holds an included file.
    if ((yield* whileHeld(includeFiles(isolated, [data, shared]))) > 0) {
      yield* whileHeld(noteStep(root, folder, start, yield* readSetup(root)))
    }
    return start
  })

const makeCopy = (threadId: string, { sourceFolder, commit, snapshot, copyOf, origin }: Original, whileHeld: Locked) =>
  Effect.gen(function* () {
    // A runner that was held up may have lost the command to another, and the folder then holds that fork's work.
    if (yield* exists(threadId)) return yield* madeElsewhere(threadId)
    yield* whileHeld((yield* Settings).homes.made(threadId))
    // A snapshot without a commit is of format 1, and lacks the empty folders that stand for submodules.
    const mayBeEmpty = snapshot !== null && typeof commit === "string"
    const isolated = yield* createIsolatedFolder({
      ...(yield* ownerOf(threadId, whileHeld)),
      sourceFolder,
      commit,
      mayBeEmpty,
    })
    const { folder: worktreePath, branch, base } = isolated
    const lost = typeof commit === "string" && base !== null && commit !== base && { lostCommit: commit }
    return {
      worktreePath,
      branch,
      copyOf,
      snapshot: yield* fill(isolated, snapshot, whileHeld),
      ...lost,
      ...(origin && { origin }),
    }
  })

/** Gives a new thread a folder of its own, as a copy of the original. Unless `record` succeeds, it is removed. */
export const withCopy = <A>(
  threadId: string,
  findOriginal: Effect.Effect<Original, HeddleError | SnapshotError, Services>,
  record: (copy: Copy) => Effect.Effect<A, HeddleError>,
): Effect.Effect<A, HeddleError, Services> =>
  Effect.gen(function* () {
    const original = yield* findOriginal
    const { making } = yield* Occupancy
    return yield* making(threadId, (whileHeld) => Effect.flatMap(makeCopy(threadId, original, whileHeld), record))
  }).pipe(
    Effect.catchTag(
      "SnapshotError",
      ({ message }) =>
        new WorkspaceFailed({
          message: `The folder of thread "${threadId}" could not be made, so there is no such thread. ${message}`,
        }),
    ),
    Effect.onError(() => discardCopy(threadId)),
    // An interruption just after the commit must not take the folder of a thread that exists.
    Effect.uninterruptible,
  )
