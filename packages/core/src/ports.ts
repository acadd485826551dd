// What another store, a cluster or a command-line tool builds on. Drivers and hosts need only `index.ts`.

export { protectFilesIn, protectOwnFiles } from "./data/protect.ts"
export { type ThreadState, worksInOwnFolder } from "./domain/thread.ts"
export { startAlarms } from "./engine/runs/alarms.ts"
export { type ShellChange, ShellFeed } from "./engine/ShellFeed.ts"
export type { LocalEngine, Sharing, Views } from "./engine/sharing.ts"
export { startGrouping } from "./eventLoop.ts"
export { ABSENT, hasCode, syncFolder } from "./files/disk.ts"
export { fromText } from "./files/paths.ts"
export { type KeyedLock, makeKeyedLock } from "./keyedLock.ts"
export { attempt, checkSnapshots, copyParts, FOLDERS, OBJECTS, seal } from "./maintenance/backup/parts.ts"
export { markRestored, relocateLog, relocateWorktrees } from "./maintenance/backup/restore.ts"
export type { SweepOptions } from "./maintenance/gc/folders.ts"
export { readNamedSnapshots } from "./maintenance/gc/folders.ts"
export { collectGarbage } from "./maintenance/gc/index.ts"
export { type Mismatch, rebuildStore, type StoreTotals, verifyPages, verifyStore } from "./maintenance/verify.ts"
export { fillContent } from "./projection/content.ts"
export { itemOf } from "./projection/items.ts"
export { fromJson, type RunRow } from "./projection/tables.ts"
export type { Phrase, Term } from "./search/words.ts"
export type { CheckOwner } from "./store/Database.ts"
export {
  Database,
  type Query,
  query,
  queryOne,
  type Sql,
  SqlExecutor,
  type Transaction,
} from "./store/Database.ts"
export type { Dialect, SearchIndex } from "./store/dialect.ts"
export { DataFolderLocked, rootMessage, type StoreOpenError, StoreTooNew, StoreUnreadable } from "./store/errors.ts"
export { insertRows } from "./store/insert.ts"
export { decodeEvent } from "./store/log/facts.ts"
export { readPartials } from "./store/log/partials.ts"
export { isPublished, readStagedIds } from "./store/log/staging.ts"
export { connect, unreadable } from "./store/sqlite/connection.ts"
export { databaseFile, readOnlySqliteLayer, requireStore } from "./store/sqlite/layer.ts"
export { borrowDataFolder } from "./store/sqlite/lock.ts"
export { addLastRuns } from "./store/views/lastRuns.ts"
export { isImportedRun } from "./store/views/sessions.ts"
export { readThread, readThreadsWithOpenWork } from "./store/views/threads.ts"
export { readPath, requireRun } from "./store/views/tree.ts"
export { Owners } from "./thread/Owners.ts"
export { folderOf } from "./workspace/folders.ts"
export { type Disk, diskAt } from "./workspace/git/direct.ts"
export { EMPTY_TREE } from "./workspace/git/tree.ts"
export { Homes } from "./workspace/Homes.ts"
export type { Roots, Workspaces } from "./workspace/local.ts"
export { type Locked, type Neighbour, Occupancy, type Visit } from "./workspace/Occupancy.ts"
export { makePlaceLock, type Place, partsOf, placeOf, realFolder } from "./workspace/place.ts"
export { privateFolder } from "./workspace/worktrees/record.ts"
