/** The ids by which the store knows a data or shared folder, which is the home of the private folders in it. */
import { randomUUID } from "node:crypto"
import { existsSync } from "node:fs"
import { mkdir, writeFile } from "node:fs/promises"
import { join } from "node:path"
import { setImmediate as nextTurn } from "node:timers/promises"
import type { StorageFailed } from "@heddle/contracts"
import {
  connect,
  Database,
  type Disk,
  databaseFile,
  diskAt,
  fromText,
  queryOne,
  rootMessage,
  StoreUnreadable,
  syncFolder,
  unreadable,
} from "@heddle/core/ports"
import * as Effect from "effect/Effect"
import { knowsAnyHome, registerHome } from "./records.ts"

const ID = /^[0-9a-f-]{36}$/

const idsIn = (shared: string): string => join(shared, "homes")

/** How a process reaches its shared folder, and the ids that it finds there. */
export interface SharedDisk {
  readonly disk: Disk
  readonly homeIds: Effect.Effect<ReadonlyArray<string>>
}

/**
 * The ids that a data or shared folder goes by, read anew since a mount can come and go. It has none if it is out of
 * reach, and several if two runners began it at once, or other runners' folders were copied into it. Those who ask in
 * the same turn of the event loop share one reading.
 */
export const homeIdsOf = (
  shared: string,
  disk: Disk = diskAt(shared, shared),
): Effect.Effect<ReadonlyArray<string>> => {
  let next: Promise<ReadonlyArray<string>> | undefined
  const read = async (): Promise<ReadonlyArray<string>> => {
    next = undefined
    try {
      return (await disk.list(fromText(idsIn(shared)))).filter((name) => ID.test(name)).sort()
    } catch {
      return []
    }
  }
  return Effect.promise(() => {
    next ??= nextTurn().then(read)
    return next
  })
}

const addHomeId = (shared: string, id: string): Effect.Effect<void, StoreUnreadable> =>
  Effect.tryPromise({
    try: async () => {
      await mkdir(idsIn(shared), { recursive: true, mode: 0o700 })
      await writeFile(join(idsIn(shared), id), "", { mode: 0o600 })
      for (const folder of [idsIn(shared), shared]) await syncFolder(fromText(folder))
    },
    catch: (failure) =>
      new StoreUnreadable({
        message: `${idsIn(shared)} cannot be written: ${rootMessage(failure)}. Check its disk and permissions.`,
      }),
  })

interface Creation {
  readonly thread_id: string
  readonly at: number
}

/** Of the newest thread in the folder's SQLite store. */
const lastCreationIn = (folder: string): Effect.Effect<Creation | undefined, StoreUnreadable> =>
  Effect.gen(function* () {
    const file = databaseFile(folder)
    if (!existsSync(file)) return undefined
    const { sql, run } = yield* connect(file, true)
    const newest = sql<Creation>`
      SELECT thread_id, at FROM streams JOIN events USING (thread_id) WHERE sequence = 1 ORDER BY position DESC LIMIT 1`
    return (yield* Effect.mapError(run(newest), (failure) => unreadable(file, failure)))[0]
  }).pipe(Effect.scoped)

const refuseUnmigrated = (folder: string): Effect.Effect<void, StoreUnreadable | StorageFailed, Database> =>
  Effect.gen(function* () {
    const last = yield* lastCreationIn(folder)
    if (last === undefined) return
    const copy = yield* (yield* Database).read(
      queryOne(
        (sql) => sql`SELECT 1 FROM events WHERE thread_id = ${last.thread_id} AND sequence = 1 AND at = ${last.at}`,
      ),
    )
    if (copy !== null) return
    return yield* new StoreUnreadable({
      message: `${folder} holds a SQLite store whose thread "${last.thread_id}" is not in this database. Copy that store with \`heddle migrate\`, or give another folder with --data or --shared.`,
    })
  })

const ofAnotherDatabase = (folder: string): StoreUnreadable =>
  new StoreUnreadable({
    message: `${folder} holds the files of a store in another database. Check the URL, or give another folder with --data or --shared. If that store is no longer needed, remove ${join(folder, "homes")}.`,
  })

/**
 * Puts on record that this store keeps files in the folder. Two stores must not share one: the gc of each would free
 * what the other needs, and threads with the same id would have the same private folder.
 */
export const takeHome = (folder: string): Effect.Effect<void, StoreUnreadable | StorageFailed, Database> =>
  Effect.gen(function* () {
    const { read, write } = yield* Database
    const ids = yield* homeIdsOf(folder)
    if (ids.length > 0) {
      if (!(yield* read(knowsAnyHome(ids)))) return yield* ofAnotherDatabase(folder)
      yield* write(Effect.forEach(ids, (id) => registerHome(id, folder)))
      return
    }
    yield* refuseUnmigrated(folder)
    // In this order, a runner that starts at the same moment knows every id that it finds.
    const id = randomUUID()
    yield* write(registerHome(id, folder))
    yield* addHomeId(folder, id)
  })
