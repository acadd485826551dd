/** Which runner's disk has the files of each private folder, and what to say where it is not this one's. */
import { basename } from "node:path"
import { FolderNotFound, type StorageFailed } from "@heddle/contracts"
import {
  ABSENT,
  type Database,
  type Disk,
  EMPTY_TREE,
  folderOf,
  fromJson,
  fromText,
  type Homes,
  hasCode,
  isImportedRun,
  itemOf,
  privateFolder,
  type Query,
  query,
  type RunRow,
  readPath,
  requireRun,
  startGrouping,
  type ThreadState,
  worksInOwnFolder,
} from "@heddle/core/ports"
import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import type * as Scope from "effect/Scope"
import type { SharedDisk } from "./homeIds.ts"
import { claimFolder, type FolderRow, forgetFolder, type Home, readFolders, readHome } from "./records.ts"

const OR_MOVE = "or give the thread another worktreePath with thread.update."

const unreachable = (message: string): FolderNotFound => new FolderNotFound({ field: "worktreePath", message })

const whereIs = (home: Home | null): string =>
  home === null ? "another runner's folder" : `${home.path} on ${home.host}`

const heldElsewhere = (threadId: string, home: Home | null): FolderNotFound =>
  unreachable(
    `The private folder of thread "${threadId}" is in ${whereIs(home)}, which this runner cannot reach. Mount that on every runner as --shared, ${OR_MOVE}`,
  )

const writtenApart = (folder: string, home: Home | null): FolderNotFound =>
  unreachable(
    `Another thread filled the same private folder first, in ${whereIs(home)}, so what this run wrote stays in ${folder} on this runner. Give every runner the same --shared folder, ${OR_MOVE}`,
  )

const gone = (threadId: string, folder: string): FolderNotFound =>
  unreachable(
    `The private folder of thread "${threadId}" has held files, and is not at ${folder} on this runner. Mount it or copy it there, ${OR_MOVE}`,
  )

const unmounted = (shared: string): FolderNotFound =>
  unreachable(`${shared} is no longer the folder that this runner started with. Mount it again.`)

/** All that the log can tell of a run whose folder nobody has looked at since. */
const mayHaveWritten = (runId: string): Query<boolean> =>
  Effect.gen(function* () {
    const { first_position } = yield* requireRun(runId)
    const path = yield* readPath(runId, { start: first_position, end: Number.MAX_SAFE_INTEGER })
    const types = path.flatMap(({ run, rows }) => rows.map((row) => itemOf(run, row, () => undefined).type))
    return types.includes("tool_call") || types.includes("file_change")
  })

/**
 * Whether the log shows files in the thread's private folder, or cannot rule them out. A snapshot names even what
 * it leaves out. This is for a folder without a record, as in a store that came from SQLite.
 */
const mayHaveHeldFiles = (thread: ThreadState): Query<boolean> =>
  Effect.gen(function* () {
    if (thread.isolation !== null) return true
    // A deleted thread's runs have lost both their snapshots and their folder, unless they are inherited.
    const suspects = yield* query(
      (sql) => sql<RunRow & { state: string }>`
        SELECT DISTINCT ON (t.id) r.*, t.state FROM threads t JOIN runs r ON r.thread_id = t.id
        WHERE t.root_thread_id = ${thread.rootThreadId} AND r.worktree_path IS NULL AND (
          r.snapshot_before <> ${EMPTY_TREE} OR r.snapshot_after <> ${EMPTY_TREE}
          OR (r.snapshot_after IS NULL AND r.provider_thread_id IS NOT NULL AND t.deleted = 0))
        ORDER BY t.id, r.ordinal DESC`,
    )
    const inFolder = suspects.filter(
      ({ state }) => fromJson<ThreadState>(state).privateFolderOf === thread.privateFolderOf,
    )
    return yield* Effect.exists(inFolder, (run) =>
      run.snapshot_after === null ? Effect.negate(isImportedRun(run)) : Effect.succeed(true),
    )
  })

/** It asks the disk and not a snapshot. What cannot be listed is not known to be empty. */
const lookAt = (disk: Disk, folder: string, isKnownFilled = false): Effect.Effect<"absent" | "empty" | "filled"> =>
  Effect.promise(async () => {
    try {
      if (isKnownFilled && (await disk.inspect(fromText(folder)))?.isDirectory()) return "filled"
      return (await disk.list(fromText(folder))).length === 0 ? "empty" : "filled"
    } catch (error) {
      return hasCode(error, ABSENT) ? "absent" : "filled"
    }
  })

type ReadFolder = (name: string) => Effect.Effect<ReadonlyArray<FolderRow>, StorageFailed>

/** Every run asks twice, so those that ask together share one statement. */
export const startFolderReads = ({ read }: Database["Type"]): Effect.Effect<ReadFolder, never, Scope.Scope> =>
  startGrouping(
    (group: ReadonlyArray<{ readonly name: string; readonly resume: (rows: ReturnType<ReadFolder>) => void }>) =>
      Effect.map(Effect.exit(read(readFolders(group.map(({ name }) => name)))), (all) => {
        for (const { name, resume } of group) resume(Exit.map(all, (rows) => rows.filter((row) => row.name === name)))
      }),
  ).pipe(Effect.map((ask) => (name) => Effect.async((resume) => ask({ name, resume }))))

/**
 * A private folder that has never held anything has no home, and any runner makes it. The first home in which it
 * holds something, or may, is its home for good.
 */
export const makeHomes = (
  shared: string,
  { disk, homeIds }: SharedDisk,
  readFolder: ReadFolder,
  { read, write }: Database["Type"],
): Homes["Type"] => {
  const nameOf = (ownerId: string): string => basename(privateFolder(shared, ownerId))

  const survey = (thread: ThreadState) =>
    Effect.gen(function* () {
      const name = nameOf(thread.privateFolderOf)
      const folder = folderOf(shared, thread)
      const ownHomes = yield* homeIds
      const rows = yield* readFolder(name)
      const elsewhere = rows.flatMap(({ run_id, run_home }) =>
        run_id === null || ownHomes.includes(run_home) ? [] : { run_id, home: run_home },
      )
      // The home is undefined if the folder has no record.
      return { thread, name, folder, ownHomes, elsewhere, home: rows[0]?.home }
    })
  type Survey = Effect.Effect.Success<ReturnType<typeof survey>>

  const notHere = (thread: ThreadState, home: string) =>
    Effect.flatMap(read(readHome(home)), (place) => heldElsewhere(thread.id, place))

  /** Gives the folder's home, once what is on this runner's disk is on record. */
  const settle = ({ thread, name, folder, ownHomes, home }: Survey, willFill: boolean) =>
    Effect.gen(function* () {
      const [ownHome] = ownHomes
      if (ownHome === undefined) return yield* unmounted(shared)
      if (typeof home === "string" && !ownHomes.includes(home)) return home

      const found = yield* lookAt(disk, folder, typeof home === "string")
      const wasUsed = home === undefined ? yield* read(mayHaveHeldFiles(thread)) : home !== null
      if (wasUsed && found === "absent") return yield* gone(thread.id, folder)
      if (typeof home === "string") return home
      const claim = wasUsed || willFill || found === "filled" ? ownHome : null
      return claim === home ? null : yield* write(claimFolder(name, claim))
    })

  const confirm = (thread: ThreadState, willFill: boolean) =>
    Effect.gen(function* () {
      if (!worksInOwnFolder(thread)) return
      const found = yield* survey(thread)
      for (const run of found.home === null ? found.elsewhere : []) {
        if (yield* read(mayHaveWritten(run.run_id))) return yield* notHere(thread, run.home)
      }
      const home = yield* settle(found, willFill)
      if (home !== null && !found.ownHomes.includes(home)) return yield* notHere(thread, home)
    })

  const afterRunElsewhere = ({ thread, name, home }: Survey, run: RunRow, runHome: string) =>
    Effect.gen(function* () {
      if (home === null) {
        if (!(yield* read(mayHaveWritten(run.id)))) return "untouched" as const
        yield* write(claimFolder(name, runHome))
      }
      return yield* notHere(thread, runHome)
    })

  return {
    isOnOwnDisk: disk.isDirect,
    confirm: (thread) => confirm(thread, false),
    fill: (thread) => confirm(thread, true),

    afterRun: (thread, run) =>
      Effect.gen(function* () {
        if (!worksInOwnFolder(thread)) {
          // A snapshot written under an absent mount would vanish when that came back.
          return (yield* homeIds).length === 0 ? yield* unmounted(shared) : "here"
        }
        const found = yield* survey(thread)
        const away = found.elsewhere.find(({ run_id }) => run_id === run.id)
        if (away !== undefined) return yield* afterRunElsewhere(found, run, away.home)

        const home = yield* settle(found, false)
        if (home === null || found.ownHomes.includes(home)) return "here"
        if ((yield* lookAt(disk, found.folder)) !== "filled") return yield* notHere(thread, home)
        return yield* writtenApart(found.folder, yield* read(readHome(home)))
      }),

    made: (threadId) =>
      Effect.gen(function* () {
        const [ownHome] = yield* homeIds
        if (ownHome === undefined) return yield* unmounted(shared)
        // A runner that died while making this fork may have left a record.
        yield* write(Effect.zipRight(forgetFolder(nameOf(threadId)), claimFolder(nameOf(threadId), ownHome)))
      }),

    removed: (threadId) => Effect.asVoid(write(forgetFolder(nameOf(threadId)))),
  }
}
