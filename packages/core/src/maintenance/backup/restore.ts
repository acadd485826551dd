/** Puts a backup into an empty data folder, and points its log and its worktrees at the new place. */
import { randomUUID } from "node:crypto"
import { existsSync } from "node:fs"
import { mkdir, rename, rm } from "node:fs/promises"
import { join, resolve } from "node:path"
import type { StorageFailed } from "@heddle/contracts"
import * as Effect from "effect/Effect"
import { syncFolder } from "../../files/disk.ts"
import { fromText } from "../../files/paths.ts"
import { Database, type Query, query } from "../../store/Database.ts"
import type { StoreOpenError } from "../../store/errors.ts"
import { beginEpoch } from "../../store/log/epoch.ts"
import { databaseFile, requireStore, sqliteLayer } from "../../store/sqlite/layer.ts"
import { lockDataFolder } from "../../store/sqlite/lock.ts"
import { refuseIfOnPostgres } from "../../store/sqlite/postgresMark.ts"
import { linkedFoldersIn, reattach } from "../../workspace/worktrees/links.ts"
import { recordFile } from "../../workspace/worktrees/record.ts"
import { readNamedSnapshots } from "../gc/folders.ts"
import { rebuildStore, type StoreSource, type StoreTotals, verifyStore } from "../verify.ts"
import {
  attempt,
  type BackupFailed,
  BackupInvalid,
  checkDigests,
  checkSnapshots,
  copyParts,
  DATABASE,
  DataFolderNotEmpty,
  FOLDERS,
  PARTS,
  privatePathIn,
  readManifest,
  seal,
} from "./parts.ts"

/**
 * The log names an isolated fork's folder by its whole path, which would lead the fork back into the data folder
 * that was backed up. Gives the number of events that it changed.
 */
export const relocateLog = (draft: string, data: string): Query<number> =>
  Effect.gen(function* () {
    const move = (path: unknown): unknown => {
      const inside = typeof path === "string" ? privatePathIn(draft, path) : undefined
      return inside === undefined ? path : join(data, inside)
    }
    const revive = (key: string, value: unknown): unknown => {
      if (key === "copyOf" && Array.isArray(value)) return value.map(move)
      return key === "worktreePath" ? move(value) : value
    }
    const rows = yield* query(
      (sql) => sql<{ id: number; body: string }>`
        SELECT c.id, c.body FROM events e JOIN contents c USING (thread_id, sequence)
        WHERE e.type IN ('thread.created', 'thread.updated', 'run.baselined') AND c.body LIKE '%/folders/%'`,
    )
    const moved = rows.flatMap(({ id, body }) => {
      const next = JSON.stringify(JSON.parse(body, revive))
      return next === body ? [] : [{ id, next }]
    })
    for (const { id, next } of moved) yield* query((sql) => sql`UPDATE contents SET body = ${next} WHERE id = ${id}`)
    return moved.length
  })

/** Connects the worktrees to their repositories. One that cannot be becomes a plain folder, with a warning. */
export const relocateWorktrees = async (data: string): Promise<ReadonlyArray<string>> => {
  const warnings = []
  for (const linked of await linkedFoldersIn(data)) {
    const { folder, worktree } = linked
    const reason = await reattach(linked, worktree.repository)
    if (reason === undefined) continue
    for (const file of [join(folder, ".git"), recordFile(folder)]) await rm(file)
    warnings.push(`${folder} has its files, but is no longer a worktree on ${worktree.branch}: ${reason}.`)
  }
  return warnings
}

/** Begins an epoch in a store that has been set back to an earlier state, and gives its id. */
export const markRestored = (store: StoreSource): Effect.Effect<string, StoreOpenError | StorageFailed> =>
  Effect.gen(function* () {
    const id = randomUUID()
    const begin = Effect.flatMap(Database, ({ write }) => write(beginEpoch(id)))
    if (typeof store === "string") yield* requireStore(store)
    yield* Effect.provide(begin, typeof store === "string" ? sqliteLayer(store) : store)
    return id
  })

export interface RestoreReport extends StoreTotals {
  readonly data: string
  readonly takenAt: string
  readonly warnings: ReadonlyArray<string>
}

const BESIDE_DATABASE = [...FOLDERS, "snapshots"]

const requireNoStore = (data: string): Effect.Effect<void, DataFolderNotEmpty> => {
  const held = ["heddle.db", "heddle.db-wal", ...BESIDE_DATABASE].find((name) => existsSync(join(data, name)))
  if (held === undefined) return Effect.void
  return new DataFolderNotEmpty({
    message: `${data} already holds a store, or part of one (${held}). Move that folder aside, or choose another.`,
  })
}

/** Readies the draft's database for a life in `data`, and gives the snapshots that it names. */
const adopt = (draft: string, data: string) =>
  Effect.gen(function* () {
    const { read, write } = yield* Database
    return { moved: yield* write(relocateLog(draft, data)), named: yield* read(readNamedSnapshots) }
  }).pipe(Effect.provide(sqliteLayer(draft)))

/** The log is the truth, so projections that were wrong when the backup was taken do not spoil it. */
const verify = (backup: string, draft: string, moved: boolean) =>
  Effect.gen(function* () {
    const first = moved ? null : yield* verifyStore(draft)
    if (first?.mismatches.length === 0) return first
    yield* rebuildStore(draft)
    const second = yield* verifyStore(draft)
    const [found] = second.mismatches
    if (found === undefined) return second
    return yield* new BackupInvalid({
      message: `The log in ${backup} is damaged, in thread "${found.threadId}": ${found.detail}. Use another backup.`,
    })
  })

/** The database comes last, so a restore that is cut off leaves no store. */
const moveIn = async (draft: string, data: string): Promise<ReadonlyArray<string>> => {
  for (const name of BESIDE_DATABASE)
    if (existsSync(join(draft, name))) await rename(join(draft, name), join(data, name))
  const warnings = await relocateWorktrees(data)
  await syncFolder(fromText(data))
  await rename(databaseFile(draft), databaseFile(data))
  await syncFolder(fromText(data))
  return warnings
}

/** Checks a backup and puts it into a data folder that has no store. The backup is only read. */
export const restoreBackup = (
  source: string,
  dataFolder: string,
): Effect.Effect<RestoreReport, StoreOpenError | StorageFailed | BackupFailed | BackupInvalid | DataFolderNotEmpty> =>
  Effect.gen(function* () {
    const [backup, data] = [resolve(source), resolve(dataFolder)]
    const manifest = yield* readManifest(backup)
    if (`${data}/`.startsWith(`${backup}/`)) {
      return yield* new DataFolderNotEmpty({ message: `${data} is in the backup itself. Choose a folder outside it.` })
    }
    yield* lockDataFolder(data)
    yield* refuseIfOnPostgres(data)
    yield* requireNoStore(data)

    const draft = join(data, "restore.partial")
    const clear = attempt(`remove ${draft}`, () => rm(draft, { recursive: true, force: true }))
    yield* Effect.acquireRelease(clear, () => Effect.ignore(clear))
    const { digests } = yield* attempt(`copy ${backup}`, async (signal) => {
      await mkdir(draft, { mode: 0o700 })
      await copyParts(backup, draft, PARTS, signal)
      return seal(draft, PARTS, signal)
    })
    yield* checkDigests(backup, manifest, digests)
    yield* attempt("name the database", () => rename(join(draft, DATABASE), databaseFile(draft)))

    const { moved, named } = yield* adopt(draft, data)
    const lost = yield* attempt("check the snapshots", (signal) => checkSnapshots(draft, named, signal))
    const { threads, events } = yield* verify(backup, draft, moved > 0)
    // As the last connection, and one that writes, this also folds the write-ahead log into the file that moves.
    yield* markRestored(draft)
    const detached = yield* Effect.uninterruptible(attempt(`fill ${data}`, () => moveIn(draft, data)))
    return { data, takenAt: manifest.takenAt, threads, events, warnings: [...lost, ...detached] }
  }).pipe(Effect.scoped)
