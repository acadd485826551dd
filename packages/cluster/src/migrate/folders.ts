import { existsSync } from "node:fs"
import { mkdir, readdir, realpath, rename, rm } from "node:fs/promises"
import { join } from "node:path"
import {
  attempt,
  checkSnapshots,
  copyParts,
  FOLDERS,
  fromText,
  OBJECTS,
  protectOwnFiles,
  relocateLog,
  relocateWorktrees,
  seal,
  syncFolder,
} from "@heddle/core/ports"
import { requireSharedFolder } from "@heddle/core/sharedFolder"
import * as Effect from "effect/Effect"
import { MigrationFailed } from "./errors.ts"

const PARTS = [...FOLDERS, OBJECTS]
const TOPS = [...FOLDERS, "snapshots"]

/** Whether files have to be copied to `shared`, which is not so if it is the data folder itself. */
export const needsCopy = (data: string, shared: string) =>
  Effect.gen(function* () {
    yield* requireSharedFolder(shared)
    const [from, to] = yield* attempt(`find ${shared}`, () => Promise.all([realpath(data), realpath(shared)]))
    if (to === from) return false
    if (to.startsWith(`${from}/`)) {
      return yield* new MigrationFailed({ message: `${shared} is inside the data folder. Choose a place outside it.` })
    }
    const held = TOPS.find((name) => existsSync(join(shared, name)))
    if (held === undefined) return true
    return yield* new MigrationFailed({
      message: `${shared} already holds a store's files (${held}). Choose another folder, or empty it if no store uses it.`,
    })
  })

/**
 * Copies the snapshots and private folders to a draft, which goes with the scope. `relocate` points the target's log
 * at the copies. `publish` moves them into place, and gives warnings.
 */
export const draftFolders = (data: string, shared: string, snapshots: ReadonlyArray<string>) =>
  Effect.gen(function* () {
    const draft = join(shared, "migrate.partial")
    const clear = attempt(`remove ${draft}`, () => rm(draft, { recursive: true, force: true }))
    yield* Effect.acquireRelease(clear, () => Effect.ignore(clear))
    const lost = yield* attempt(`copy the snapshots and private folders to ${shared}`, async (signal) => {
      await mkdir(draft, { mode: 0o700 })
      await copyParts(data, draft, PARTS, signal)
      await seal(draft, PARTS, signal)
      return checkSnapshots(draft, snapshots, signal)
    })
    // Either may run again, since a transaction does if its connection is lost.
    let copies = draft
    const relocate = Effect.suspend(() => relocateLog(copies, shared))
    const publish = attempt(`fill ${shared}`, async () => {
      for (const name of await readdir(draft)) await rename(join(draft, name), join(shared, name))
      copies = shared
      const detached = await relocateWorktrees(shared)
      await syncFolder(fromText(shared))
      return [...lost, ...detached]
    })
    return { relocate, publish: Effect.zipLeft(publish, protectOwnFiles(shared)) }
  })
