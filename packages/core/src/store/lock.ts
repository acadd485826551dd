import { mkdir, readFile, writeFile } from "node:fs/promises"
import { join } from "node:path"
import * as Effect from "effect/Effect"
import * as Predicate from "effect/Predicate"
import type * as Scope from "effect/Scope"
import { connect, unreadable } from "./connection.ts"
import { DataFolderLocked, rootMessage, StoreUnreadable } from "./errors.ts"

const inUse = (data: string, ownerFile: string): Effect.Effect<never, DataFolderLocked> =>
  Effect.tryPromise(() => readFile(ownerFile, "utf8")).pipe(
    Effect.match({ onSuccess: (pid) => `process ${pid.trim()}`, onFailure: () => "another process" }),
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

/**
 * Creates the data folder and owns it until the scope closes. The lock is an open SQLite transaction,
 * which the operating system releases when its process dies.
 */
export const lockDataFolder = (data: string): Effect.Effect<void, DataFolderLocked | StoreUnreadable, Scope.Scope> =>
  Effect.gen(function* () {
    const lockFile = join(data, "lock")
    const ownerFile = join(data, "owner.pid")

    yield* Effect.tryPromise({
      try: () => mkdir(data, { recursive: true, mode: 0o700 }),
      catch: (failure) => cannotCreate(data, failure),
    })
    const sql = yield* connect(lockFile, false)
    yield* Effect.all([sql`PRAGMA busy_timeout = 0`, sql`PRAGMA journal_mode = MEMORY`, sql`BEGIN EXCLUSIVE`]).pipe(
      Effect.catchAll(
        (failure): Effect.Effect<never, DataFolderLocked | StoreUnreadable> =>
          rootMessage(failure) === "database is locked" ? inUse(data, ownerFile) : unreadable(lockFile, failure),
      ),
    )
    yield* Effect.tryPromise({
      try: () => writeFile(ownerFile, `${process.pid}\n`),
      catch: (failure) => unreadable(ownerFile, failure),
    })
  })
