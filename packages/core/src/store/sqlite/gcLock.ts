import { join } from "node:path"
import * as Effect from "effect/Effect"
import type * as Scope from "effect/Scope"
import { DataFolderLocked, rootMessage, type StoreUnreadable } from "../errors.ts"
import { connect, unreadable } from "./connection.ts"

type Held = Effect.Effect<void, DataFolderLocked | StoreUnreadable, Scope.Scope>

/** Like the data folder's lock, this is an open SQLite transaction, which ends with its process. */
const hold = (data: string, statements: ReadonlyArray<string>, holder: string): Held =>
  Effect.gen(function* () {
    const file = join(data, "gc.lock")
    const { execute } = yield* connect(file, false)
    const busy = `The data folder ${data} is in use by ${holder}. Try again when that has finished.`
    yield* Effect.forEach(["PRAGMA busy_timeout = 0", "PRAGMA journal_mode = MEMORY", ...statements], execute).pipe(
      Effect.mapError((failure) =>
        rootMessage(failure) === "database is locked"
          ? new DataFolderLocked({ message: busy })
          : unreadable(file, failure),
      ),
    )
  })

/** Only gc removes snapshots, so until the scope closes none goes. Any number may hold this, beside a server. */
export const keepGcOut = (data: string): Held => hold(data, ["BEGIN", "SELECT 1 FROM sqlite_schema"], "heddle gc")

export const keepBackupsOut = (data: string): Held => hold(data, ["BEGIN EXCLUSIVE"], "heddle backup or heddle gc")
