import { existsSync } from "node:fs"
import { mkdir, readFile, writeFile } from "node:fs/promises"
import { join } from "node:path"
import * as Effect from "effect/Effect"
import * as Predicate from "effect/Predicate"
import type * as Scope from "effect/Scope"
import { protectOwnFiles } from "../../data/protect.ts"
import { keepReserve } from "../../data/reserve.ts"
import { endOrphans, markOf, startMarking } from "../../process/ownership.ts"
import { removeOrphanedFolders } from "../../process/temporaryFolders.ts"
import { DataFolderLocked, isNoRoom, rootMessage, StoreUnreadable } from "../errors.ts"
import { connect, unreadable } from "./connection.ts"

const readOwner = (ownerFile: string): Effect.Effect<string> =>
  Effect.tryPromise(() => readFile(ownerFile, "utf8")).pipe(
    Effect.match({ onSuccess: (pid) => pid.trim(), onFailure: () => "" }),
  )

const inUse = (data: string, ownerFile: string): Effect.Effect<never, DataFolderLocked> =>
  readOwner(ownerFile).pipe(
    Effect.map((pid) => (pid === "" ? "another process" : `process ${pid}`)),
    Effect.flatMap(
      (owner) =>
        new DataFolderLocked({
          message: `The data folder ${data} is in use by ${owner}. Stop that one, or choose another data folder.`,
        }),
    ),
  )

const cannotCreate = (data: string, failure: unknown): StoreUnreadable =>
  Predicate.hasProperty(failure, "code") && (failure.code === "EEXIST" || failure.code === "ENOTDIR")
    ? new StoreUnreadable({
        message: `${data} cannot be the data folder, because a file is in the way. Choose another data folder.`,
      })
    : unreadable(data, failure)

/** The marks of the folders that this process has owned. */
const ownedBefore = new Set<string>()

/** Ends what earlier owners left running, and marks what this one starts. */
const takeOverProcesses = (
  lockFile: string,
  lastOwner: string | null,
): Effect.Effect<void, StoreUnreadable, Scope.Scope> =>
  Effect.gen(function* () {
    const mark = yield* Effect.try({ try: () => markOf(lockFile), catch: (failure) => unreadable(lockFile, failure) })
    const isReopening = ownedBefore.has(mark) && lastOwner === String(process.pid)
    if (lastOwner !== null && !isReopening) {
      const processes = yield* Effect.promise(() => endOrphans(mark))
      if (processes > 0)
        yield* Effect.annotateLogs(Effect.logInfo("Ended what an earlier Heddle left running"), { processes })
      yield* Effect.promise(() => removeOrphanedFolders(mark))
    }
    ownedBefore.add(mark)
    yield* Effect.acquireRelease(
      Effect.sync(() => startMarking(mark)),
      Effect.sync,
    )
  })

const lockFileIn = (data: string): string => join(data, "lock")
const ownerFileIn = (data: string): string => join(data, "owner.pid")

/** The lock is an open SQLite transaction, which the operating system releases when its process dies. */
const takeLock = (data: string): Effect.Effect<void, DataFolderLocked | StoreUnreadable, Scope.Scope> =>
  Effect.gen(function* () {
    const lockFile = lockFileIn(data)
    const { execute } = yield* connect(lockFile, false)
    yield* Effect.forEach(["PRAGMA busy_timeout = 0", "PRAGMA journal_mode = MEMORY", "BEGIN EXCLUSIVE"], execute).pipe(
      Effect.catchAll(
        (failure): Effect.Effect<never, DataFolderLocked | StoreUnreadable> =>
          rootMessage(failure) === "database is locked"
            ? inUse(data, ownerFileIn(data))
            : unreadable(lockFile, failure),
      ),
    )
  })

/** Keeps every owner out of a data folder that exists, and ends what the last one left running. It changes no file. */
export const borrowDataFolder = (data: string): Effect.Effect<void, DataFolderLocked | StoreUnreadable, Scope.Scope> =>
  Effect.gen(function* () {
    yield* takeLock(data)
    yield* takeOverProcesses(lockFileIn(data), yield* readOwner(ownerFileIn(data)))
  })

/** Creates the data folder and owns it until the scope closes. */
export const lockDataFolder = (data: string): Effect.Effect<void, DataFolderLocked | StoreUnreadable, Scope.Scope> =>
  Effect.gen(function* () {
    const lockFile = lockFileIn(data)
    const ownerFile = ownerFileIn(data)

    yield* Effect.tryPromise({
      try: () => mkdir(data, { recursive: true, mode: 0o700 }),
      catch: (failure) => cannotCreate(data, failure),
    })
    const isNew = !existsSync(lockFile)
    yield* takeLock(data)
    const lastOwner = isNew ? null : yield* readOwner(ownerFile)
    yield* keepReserve(data)
    yield* protectOwnFiles(data)
    yield* Effect.tryPromise({
      // It only names the owner in a refusal, which is not worth failing a start on a full disk for.
      try: () =>
        writeFile(ownerFile, `${process.pid}\n`, { mode: 0o600 }).catch(
          (failure) => isNoRoom(failure) || Promise.reject(failure),
        ),
      catch: (failure) => unreadable(ownerFile, failure),
    })
    yield* takeOverProcesses(lockFile, lastOwner)
  })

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
