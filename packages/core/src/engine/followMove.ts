import { join, relative } from "node:path"
import { isDeepStrictEqual } from "node:util"
import type { KnownFolder, StorageFailed } from "@heddle/contracts"
import * as Arr from "effect/Array"
import * as Effect from "effect/Effect"
import { type Location, locate, readLocations, writeLocations } from "../data/location.ts"
import type { ThreadState } from "../domain/thread.ts"
import { Settings } from "../Settings.ts"
import { Database } from "../store/Database.ts"
import { readRun } from "../store/views/tree.ts"
import { readThreadsInUserFolders, readUserFolders } from "../store/views/userFolders.ts"
import { Owners } from "../thread/Owners.ts"
import { compareRepositories, identify, isUnique } from "../workspace/identity.ts"
import type { Snapshots } from "../workspace/Snapshots.ts"
import { traceOf, whyDifferent } from "../workspace/sameFolder.ts"
import { relinkWorktrees } from "../workspace/worktrees/links.ts"

type Following<A> = Effect.Effect<A, StorageFailed, Database | Owners | Settings | Snapshots>

/** Where the path would be now, if it lay in the folder that moved. */
const carried = (path: string, then: KnownFolder, now: KnownFolder): string | undefined => {
  const top = [then.path, then.identity.realPath].find((top) => top && join(path, "/").startsWith(join(top, "/")))
  return top === undefined ? undefined : join(now.path, relative(top, path))
}

const lastWorkedIn = (thread: ThreadState, folder: string): Following<boolean> =>
  Effect.gen(function* () {
    const runId = thread.filesAt ?? thread.head?.runId
    const run = runId === undefined ? null : yield* (yield* Database).read(readRun(runId))
    const trace = run === null ? undefined : traceOf(run)
    if (trace === undefined) return false
    return yield* Effect.match(whyDifferent(folder, trace), {
      onSuccess: (why) => why === null,
      onFailure: () => false,
    })
  })

/** Where the folder of the threads has gone with the data folder. Undefined if it stayed, or nothing shows that it went. */
const newPlaceOf = (path: string, threads: ReadonlyArray<ThreadState>, before: Location, after: Location) =>
  Effect.gen(function* () {
    const left = yield* identify(path)
    for (const [depth, [then, now]] of Arr.zip(before, after).entries()) {
      const place = carried(path, then, now)
      const found = place === undefined ? undefined : yield* identify(place)
      if (place === undefined || found === undefined || found.inode === left?.inode) continue
      if (then.identity.inode === now.identity.inode && isUnique(now.identity.inode)) return place
      // A copy takes over only from a folder that has gone.
      if (left !== undefined) continue
      if (depth === 0 || compareRepositories(then.identity, now.identity) === "same") return place
      if (yield* Effect.exists(threads, (thread) => lastWorkedIn(thread, place))) return place
    }
    return undefined
  })

const follow = (before: Location, after: Location): Following<void> =>
  Effect.gen(function* () {
    const owners = yield* Owners
    const all = yield* (yield* Database).read(readThreadsInUserFolders)
    for (const [path, threads] of Object.entries(Arr.groupBy(all, ({ settings }) => settings.worktreePath ?? ""))) {
      const worktreePath = yield* newPlaceOf(path, threads, before, after)
      if (worktreePath === undefined) continue
      for (const { id } of threads) {
        yield* owners.record(id, { type: "folder_moved", worktreePath })
      }
      yield* Effect.logInfo(`${path} has moved with the data folder. Its threads now work in ${worktreePath}.`)
    }
  })

/** Points threads at the new place of a project that was moved with the data folder inside it, and mends the worktrees. */
export const followMove: Following<void> = Effect.gen(function* () {
  const { data, shared } = yield* Settings
  const [recorded, present] = [yield* readLocations(data), yield* locate(data)]
  const originals: Array<Location> = []
  for (const location of recorded) {
    const [folder] = location
    if (folder === undefined || folder.path === data) continue
    const isStillThere = (yield* identify(folder.path))?.inode === folder.identity.inode
    // This is a copy, or another name for it. The first half of a move looks the same, so a later start looks again.
    if (isStillThere) originals.push(location)
    else yield* follow(location, present)
  }
  const locations = [present, ...originals]
  if (!isDeepStrictEqual(locations, recorded)) yield* writeLocations(data, locations)
  yield* relinkWorktrees(shared, (yield* Database).read(readUserFolders))
})
