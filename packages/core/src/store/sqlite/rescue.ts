/** Notices that the store's files were deleted or replaced while open, and saves what they held. */
import { type BigIntStats, statSync } from "node:fs"
import { copyFile, mkdir, mkdtemp, rename, rm, writeFile } from "node:fs/promises"
import { homedir, tmpdir } from "node:os"
import { basename, dirname, join } from "node:path"
import type { SqlError } from "@effect/sql/SqlError"
import { StorageFailed } from "@heddle/contracts"
import * as Effect from "effect/Effect"
import type * as Scope from "effect/Scope"
import { syncFolder } from "../../files/disk.ts"
import { fromText } from "../../files/paths.ts"
import { rootMessage } from "../errors.ts"
import { type Connection, connect } from "./connection.ts"

/*
 * SQLite goes on writing to files that are open, even when their names lead elsewhere or nowhere, and whatever it
 * then commits is gone with the process. So the names are looked at around every write.
 */

/** `unlinked` also stands for a file that was moved, or that another was renamed over. */
type Loss = "unlinked" | "overwritten"

const IDLE_CHECK_MS = 1_000

const statOf = (file: string): BigIntStats | undefined => {
  try {
    return statSync(file, { bigint: true })
  } catch {
    return undefined
  }
}

const filesOf = (filename: string) => ({
  database: statOf(filename),
  wal: statOf(`${filename}-wal`),
  shm: statOf(`${filename}-shm`),
})
type Files = ReturnType<typeof filesOf>

const isSameFile = (a: BigIntStats | undefined, b: BigIntStats | undefined): boolean =>
  a?.ino === b?.ino && a?.dev === b?.dev

const isUnwritten = (a: BigIntStats | undefined, b: BigIntStats | undefined): boolean =>
  a?.mtimeNs === b?.mtimeNs && a?.size === b?.size

export interface Watch {
  /** Whether the store's files are still those that are open. Neither may run inside a transaction. */
  readonly beforeWrite: Effect.Effect<Loss | null, SqlError>
  readonly afterWrite: Effect.Effect<Loss | null, SqlError>
  /** Waits until the files call for a check. */
  readonly untilTouched: Effect.Effect<void>
  /** Whether the write-ahead log's name still leads to the one that is open. */
  readonly ownsWal: () => boolean
}

/** For a connection in WAL mode that has just been opened. */
const watchFiles = ({ sql, run }: Connection, filename: string): Effect.Effect<Watch, SqlError> =>
  Effect.gen(function* () {
    const readBackfill = sql<{ checkpointed: number }>`PRAGMA wal_checkpoint(NOOP)`
    const readNewest = sql<{ id: number | null }>`SELECT max(id) AS id FROM contents`
    const readProgress = Effect.zipWith(run(readNewest), run(readBackfill), ([newest], [backfill]) => ({
      newestContent: newest?.id ?? 0,
      checkpointed: backfill?.checkpointed ?? 0,
    }))
    let progress = yield* readProgress
    let known = filesOf(filename)

    const areOpen = ({ database, wal, shm }: Files): boolean =>
      isSameFile(database, known.database) && isSameFile(wal, known.wal) && isSameFile(shm, known.shm)

    /** A copy that is put over the database keeps its inode. Besides that, only a checkpoint writes to the file. */
    const check = (hasWritten: boolean): Effect.Effect<Loss | null, SqlError> =>
      Effect.gen(function* () {
        const files = filesOf(filename)
        if (!areOpen(files)) return "unlinked"
        const isUntouched = isUnwritten(files.database, known.database)
        if (isUntouched && !hasWritten) return null

        const now = yield* readProgress
        // Another program may run a checkpoint too, which moves the count or empties the log, and loses nothing.
        const wasCheckpoint = hasWritten
          ? now.checkpointed !== 0
          : now.newestContent >= progress.newestContent &&
            (now.checkpointed !== progress.checkpointed || !isUnwritten(files.wal, known.wal))
        if (!isUntouched && !wasCheckpoint) return "overwritten"
        progress = now
        known = files
        return null
      })

    return {
      beforeWrite: check(false),
      afterWrite: check(true),
      // On a real timer, since the disk does not follow the Effect clock. It keeps no process alive.
      untilTouched: Effect.async<void>((resume) => {
        const timer = setInterval(() => {
          const files = filesOf(filename)
          if (areOpen(files) && isUnwritten(files.database, known.database)) return
          clearInterval(timer)
          resume(Effect.void)
        }, IDLE_CHECK_MS).unref()
        return Effect.sync(() => clearInterval(timer))
      }),
      ownsWal: () => isSameFile(statOf(`${filename}-wal`), known.wal),
    }
  })

/** Not the data folder, which something may still be deleting. */
const placesToSave = (): ReadonlyArray<string> => [
  join(process.env.XDG_STATE_HOME || join(homedir(), ".local", "state"), "heddle"),
  tmpdir(),
]

const syncFile = (file: string): Promise<void> => syncFolder(fromText(file))

/** Copies the store as the connection sees it into a new folder in `place`, and gives the file. */
const saveIn = ({ sql, run }: Connection, place: string, name: string) =>
  Effect.gen(function* () {
    const folder = yield* Effect.tryPromise(async () => {
      await mkdir(place, { recursive: true, mode: 0o700 })
      return mkdtemp(join(place, "heddle-saved-"))
    })
    const file = join(folder, name)
    yield* Effect.tryPromise(() => writeFile(file, "", { mode: 0o600 })).pipe(
      Effect.zipRight(run(sql`VACUUM INTO ${file}`)),
      Effect.zipRight(Effect.tryPromise(() => Promise.all([file, folder, place].map(syncFile)))),
      Effect.tapError(() => Effect.ignore(Effect.tryPromise(() => rm(folder, { recursive: true })))),
    )
    return file
  })

/** Whether the file and the write-ahead log still make a sound store, as they do if only its time was changed. */
const fitsWal = (filename: string): Effect.Effect<boolean> =>
  connect(filename, true).pipe(
    Effect.flatMap(({ sql, run }) => run(sql<{ integrity_check: string }>`PRAGMA integrity_check`)),
    Effect.match({ onSuccess: ([first]) => first?.integrity_check === "ok", onFailure: () => false }),
    Effect.scoped,
  )

const giveNewInode = async (filename: string): Promise<void> => {
  const draft = join(dirname(filename), ".heddle-copy.tmp")
  await copyFile(filename, draft)
  await syncFile(draft)
  await rename(draft, filename)
}

const WHAT_HAPPENED: Readonly<Record<Loss, string>> = {
  unlinked: "or its write-ahead log was deleted, moved or replaced",
  overwritten: "was overwritten",
}

export interface StoreGuard extends Pick<Watch, "untilTouched"> {
  /** Each fails for good once the store's files are no longer those that are open. The first to fail saves them. */
  readonly beforeWrite: Effect.Effect<void, StorageFailed>
  readonly afterWrite: Effect.Effect<void, StorageFailed>
}

/** Keeps a write from being acknowledged in a store that the next start would not find. It looks once more at the end. */
export const guardStore = (
  connection: Connection,
  filename: string,
): Effect.Effect<StoreGuard, SqlError, Scope.Scope> =>
  Effect.gen(function* () {
    const watch = yield* watchFiles(connection, filename)
    let lost: StorageFailed | null = null
    let beforeClose = Effect.void

    /** SQLite would apply the log to whichever database it next finds under the name, and so damage that one. */
    const disarmWal = (loss: Loss): Effect.Effect<unknown, unknown> =>
      Effect.gen(function* () {
        if (loss === "unlinked") yield* connection.execute("PRAGMA wal_checkpoint(TRUNCATE)")
        if (loss === "unlinked" || !watch.ownsWal() || (yield* fitsWal(filename))) return
        yield* Effect.tryPromise(async () => {
          await rename(`${filename}-wal`, `${filename}-wal.lost`)
          await rm(`${filename}-shm`, { force: true })
        })
        // Closing writes the log into the database, unless that has another inode by then.
        beforeClose = Effect.ignore(Effect.tryPromise(() => giveNewInode(filename)))
      })

    const rescue = (loss: Loss): Effect.Effect<never, StorageFailed> =>
      Effect.gen(function* () {
        const attempts = placesToSave().map((place) => saveIn(connection, place, basename(filename)))
        const outcome = yield* Effect.match(Effect.firstSuccessOf(attempts), {
          onSuccess: (file) =>
            `What it held is saved in ${file}. Stop Heddle. To go on from there, put that file into ${dirname(filename)}, in place of any ${basename(filename)}*.`,
          onFailure: (failure) =>
            `What it held could not be saved: ${rootMessage(failure)}. Stop Heddle, and restore the data folder from a backup.`,
        })
        yield* Effect.ignore(disarmWal(loss))
        const message = `${filename} ${WHAT_HAPPENED[loss]} while Heddle had it open, so nothing more is stored. ${outcome}`
        lost = new StorageFailed({ message })
        yield* Effect.logError(message)
        return yield* lost
      })

    const guard = (check: typeof watch.beforeWrite): Effect.Effect<void, StorageFailed> =>
      Effect.suspend(() =>
        lost === null
          ? check.pipe(
              // The statement that meets the damage reports it.
              Effect.orElseSucceed(() => null),
              Effect.flatMap((loss) => (loss === null ? Effect.void : rescue(loss))),
              Effect.uninterruptible,
            )
          : lost,
      )

    const beforeWrite = guard(watch.beforeWrite)
    yield* Effect.addFinalizer(() =>
      Effect.zipRight(
        Effect.ignore(beforeWrite),
        Effect.suspend(() => beforeClose),
      ),
    )
    return { beforeWrite, afterWrite: guard(watch.afterWrite), untilTouched: watch.untilTouched }
  })
