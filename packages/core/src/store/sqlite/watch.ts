import { type BigIntStats, statSync } from "node:fs"
import type { SqlError } from "@effect/sql/SqlError"
import * as Effect from "effect/Effect"
import type { Connection } from "./connection.ts"

/*
 * SQLite goes on writing to files that are open, even when their names lead elsewhere or nowhere, and whatever it
 * then commits is gone with the process. So the names are looked at around every write.
 */

/** `unlinked` also stands for a file that was moved, or that another was renamed over. */
export type Loss = "unlinked" | "overwritten"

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
export const watchFiles = ({ sql, run }: Connection, filename: string): Effect.Effect<Watch, SqlError> =>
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
