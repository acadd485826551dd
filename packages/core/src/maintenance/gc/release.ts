import { existsSync } from "node:fs"
import { mkdir, readdir } from "node:fs/promises"
import { dirname, join } from "node:path"
import { type KeptFolder, type StorageFailed, WorkspaceFailed } from "@heddle/contracts"
import * as Effect from "effect/Effect"
import type { ThreadState } from "../../domain/thread.ts"
import { ABSENT, replaceFile, syncFolder, unless } from "../../files/disk.ts"
import { ancestors, fromText, toBytes } from "../../files/paths.ts"
import { makeKeyedLock } from "../../keyedLock.ts"
import { Settings } from "../../Settings.ts"
import { Database } from "../../store/Database.ts"
import { type Job, runJob } from "../../workspace/git/job.ts"
import { defaultLimits } from "../../workspace/git/limits.ts"
import { LooseObjects } from "../../workspace/git/objects.ts"
import { Store } from "../../workspace/git/Store.ts"
import { ownerOf } from "../../workspace/isolate.ts"
import { Occupancy } from "../../workspace/Occupancy.ts"
import { removePrivateFolder } from "../../workspace/worktrees/index.ts"
import { versionsNote } from "../../workspace/worktrees/notes.ts"
import { privateFolder, readRecord } from "../../workspace/worktrees/record.ts"
import { type Overwritten, readFolderHistory, traceAuthorship } from "./authorship.ts"
import { readUsedFolders, unusedAmong } from "./folders.ts"
import { reasonToKeep } from "./unsaved.ts"

type Services = Database | Occupancy | Settings

const { timeoutMs } = defaultLimits

/** Two threads of one folder may be deleted at once. */
const folderLock = makeKeyedLock()

/** A private folder of no thread, as no id has a control character. So gc keeps it for the person's files in it. */
const overwrittenFolder = (shared: string, threadId: string): string =>
  privateFolder(shared, `overwritten\n${threadId}`)

const writeOut = async (store: Store, folder: string, files: ReadonlyArray<Overwritten>, job: Job): Promise<void> => {
  const top = fromText(folder)
  const objects = new LooseObjects(store.directory)
  for (const { path, id } of files) {
    job.signal.throwIfAborted()
    job.extend()
    await mkdir(toBytes(dirname(join(top, path))), { recursive: true, mode: 0o700 })
    await replaceFile(join(top, path), await objects.read(id), { mode: 0o600 })
    for (const above of ["..", "", ...ancestors(path)]) await syncFolder(join(top, above))
  }
}

/**
 * Comes before a delete erases the log. It notes which files of the thread's private folder are no person's, and
 * writes out what a person wrote and only the thread's snapshots still hold.
 */
export const keepHandWork = (thread: ThreadState): Effect.Effect<void, WorkspaceFailed | StorageFailed, Services> =>
  Effect.gen(function* () {
    const { shared } = yield* Settings
    const root = privateFolder(shared, thread.privateFolderOf)
    const history = yield* (yield* Database).read(readFolderHistory(shared, thread))
    if (history.start === null && history.runs.length === 0 && history.saves.length === 0) return

    const store = new Store(join(shared, "snapshots"))
    const trace = runJob(`look for work by hand in thread "${thread.id}"`, timeoutMs, async (job) => {
      const { versions, overwritten } = await traceAuthorship(store, root, history, job)
      await writeOut(store, overwrittenFolder(shared, thread.id), overwritten, job)
      if (existsSync(root)) await versionsNote.write(root, versions)
    })
    yield* folderLock(root)((yield* Occupancy).making(thread.privateFolderOf, (whileHeld) => whileHeld(trace)))
  }).pipe(
    Effect.catchTag(
      "SnapshotError",
      ({ message }) =>
        new WorkspaceFailed({
          message: `The thread was not deleted. ${message} Set discard to delete it with all that was written in its folder.`,
        }),
    ),
  )

const isBare = async (root: string): Promise<boolean> =>
  !(await unless(ABSENT, readdir(root)))?.length && (await readRecord(root)) === undefined

/** Removes the folder unless another thread uses it. Gives the reason if it stays for the sake of its files. */
const freeFolder = (thread: ThreadState, root: string, discard: boolean) =>
  Effect.gen(function* () {
    const job = <A>(work: (job: Job) => Promise<A>) => runJob(`check ${root}`, timeoutMs, work)
    if (yield* job(() => isBare(root))) return undefined
    const used = yield* (yield* Database).read(readUsedFolders((yield* Settings).shared))
    if ((yield* job(() => unusedAmong([root], used))).length === 0) return undefined

    return yield* (yield* Occupancy).making(thread.privateFolderOf, (whileHeld) =>
      Effect.gen(function* () {
        const reason = yield* job(({ signal }) => reasonToKeep(root, discard ? "anything" : "copies", signal))
        if (reason === undefined) yield* removePrivateFolder(root, (yield* ownerOf(thread.id, whileHeld)).locks)
        return reason
      }),
    )
  }).pipe(
    folderLock(root),
    // The thread is deleted all the same.
    Effect.catchAll(({ message }) => Effect.succeed(message)),
  )

const OVERWRITTEN =
  "It holds what a person wrote, and a run, a setup or a rollback overwrote. Take what you want from it."

/** Frees a deleted thread's private folder if nothing is lost with it, and names what stays. It can be repeated. */
export const releaseFolders = (
  thread: ThreadState,
  discard: boolean,
): Effect.Effect<ReadonlyArray<KeptFolder>, never, Services> =>
  Effect.gen(function* () {
    const { shared } = yield* Settings
    const root = privateFolder(shared, thread.privateFolderOf)
    const reason = yield* freeFolder(thread, root, discard)
    const overwritten = overwrittenFolder(shared, thread.id)
    return [
      ...(reason === undefined ? [] : [{ path: root, reason }]),
      ...(existsSync(overwritten) ? [{ path: overwritten, reason: OVERWRITTEN }] : []),
    ]
  })
