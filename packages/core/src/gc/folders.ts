import { readdir, realpath } from "node:fs/promises"
import { join } from "node:path"
import * as Effect from "effect/Effect"
import { ABSENT, UNREADABLE, unless } from "../workspace/git/disk.ts"
import { runJob } from "../workspace/git/job.ts"
import { Ledger } from "../workspace/git/Ledger.ts"
import { defaultLimits } from "../workspace/git/limits.ts"
import type { Store } from "../workspace/git/Store.ts"
import type { SnapshotError } from "../workspace/Snapshots.ts"
import { removePrivateFolder } from "../workspace/worktrees/index.ts"
import { foldersIn, readRecord, recordsIn } from "../workspace/worktrees/record.ts"
import { unsavedWork } from "./unsaved.ts"

export interface SweptFolders {
  readonly removed: ReadonlyArray<string>
  /** Those that no thread uses, and that stay all the same. */
  readonly kept: ReadonlyArray<{ readonly path: string; readonly reason: string }>
}

const PRIVATE_NAME = /^[0-9a-f]{24}$/
const { timeoutMs } = defaultLimits

const real = async (path: string): Promise<string> => (await unless([...ABSENT, ...UNREADABLE], realpath(path))) ?? path

/** Records count too: a worktree whose folder has gone still has a registration to remove. */
const unusedFolders = async (data: string, used: ReadonlyArray<string>): Promise<ReadonlyArray<string>> => {
  const listings = await Promise.all([foldersIn(data), recordsIn(data)].map((path) => unless(ABSENT, readdir(path))))
  const names = new Set(listings.flatMap((listing) => listing ?? []).filter((name) => PRIVATE_NAME.test(name)))
  // A thread may reach a private folder through a link, or by the path that the data folder had before it moved.
  for (const path of [...used, ...(await Promise.all(used.map(real)))]) {
    for (const part of path.split("/")) names.delete(part)
  }
  return [...names].sort().map((name) => join(foldersIn(data), name))
}

/** Gives the reason to keep the folder, or removes it. */
const sweepFolder = (store: Store, root: string, dryRun: boolean): Effect.Effect<string | undefined, SnapshotError> =>
  Effect.gen(function* () {
    const ledger = new Ledger(store)
    const { folder, reason } = yield* runJob(`check ${root}`, timeoutMs, async ({ signal }) => {
      const worktree = await readRecord(root)
      const folder = join(await real(root), worktree?.subfolder ?? "")
      const checkpoints = await ledger.read(folder)
      return { folder, reason: await unsavedWork(store, { root, folder, worktree, checkpoints }, signal) }
    })
    if (reason !== undefined || dryRun) return reason
    yield* removePrivateFolder(root)
    yield* runJob(`remove ${root}`, timeoutMs, () => ledger.forget(folder))
    return undefined
  })

/** Removes the private folders that no living thread uses. One that cannot be checked or removed is kept. */
export const sweepFolders = (
  data: string,
  store: Store,
  used: ReadonlyArray<string>,
  dryRun: boolean,
): Effect.Effect<SweptFolders, SnapshotError> =>
  Effect.gen(function* () {
    const removed: Array<string> = []
    const kept: Array<SweptFolders["kept"][number]> = []
    for (const path of yield* runJob(`list the folders in ${data}`, timeoutMs, () => unusedFolders(data, used))) {
      const reason = yield* Effect.catchAll(sweepFolder(store, path, dryRun), ({ message }) => Effect.succeed(message))
      if (reason === undefined) removed.push(path)
      else kept.push({ path, reason })
    }
    return { removed, kept }
  })
