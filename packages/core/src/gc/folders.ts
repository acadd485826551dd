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
import { ignoredWork, unsavedWork } from "./unsaved.ts"

export interface SweptFolders {
  readonly removed: ReadonlyArray<string>
  /** Those that no thread uses, and that stay all the same. */
  readonly kept: ReadonlyArray<{ readonly path: string; readonly reason: string }>
}

export interface SweepOptions {
  readonly dryRun: boolean
  /** Ignored files, such as `node_modules` or `.env`, do not keep a folder. */
  readonly ignored: boolean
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

interface Verdict {
  readonly reason: string | undefined
  /** Of a folder that only its ignored files keep. A later gc needs them to see that the rest is saved. */
  readonly checkpoints: ReadonlyArray<string>
}

/** Gives the reason to keep the folder, or removes it. */
const sweepFolder = (
  store: Store,
  root: string,
  { dryRun, ignored }: SweepOptions,
): Effect.Effect<Verdict, SnapshotError> =>
  Effect.gen(function* () {
    const ledger = new Ledger(store)
    const { folder, ...verdict } = yield* runJob(`check ${root}`, timeoutMs, async ({ signal }) => {
      const worktree = await readRecord(root)
      const folder = join(await real(root), worktree?.subfolder ?? "")
      const candidate = { root, folder, worktree, checkpoints: await ledger.read(folder) }
      const unsaved = await unsavedWork(store, candidate, signal)
      if (unsaved !== undefined || ignored) return { folder, reason: unsaved, checkpoints: [] }
      const reason = await ignoredWork(store, candidate, signal)
      return { folder, reason, checkpoints: reason === undefined ? [] : candidate.checkpoints }
    })
    if (verdict.reason !== undefined || dryRun) return verdict
    yield* removePrivateFolder(root)
    yield* runJob(`remove ${root}`, timeoutMs, () => ledger.forget(folder))
    return verdict
  })

/** Removes the private folders that no living thread uses. One that cannot be checked or removed is kept. */
export const sweepFolders = (
  data: string,
  store: Store,
  used: ReadonlyArray<string>,
  options: SweepOptions,
): Effect.Effect<SweptFolders & Pick<Verdict, "checkpoints">, SnapshotError> =>
  Effect.gen(function* () {
    const removed: Array<string> = []
    const kept: Array<SweptFolders["kept"][number]> = []
    const checkpoints: Array<string> = []
    for (const path of yield* runJob(`list the folders in ${data}`, timeoutMs, () => unusedFolders(data, used))) {
      const { reason, checkpoints: needed } = yield* Effect.catchAll(sweepFolder(store, path, options), ({ message }) =>
        Effect.succeed({ reason: message, checkpoints: [] }),
      )
      checkpoints.push(...needed)
      if (reason === undefined) removed.push(path)
      else kept.push({ path, reason })
    }
    return { removed, kept, checkpoints }
  })
