export * from "./backup/create.ts"
export { BackupFailed, BackupInvalid, DataFolderNotEmpty } from "./backup/errors.ts"
export * from "./backup/restore.ts"
export { unpricedMessage } from "./domain/runs/budget.ts"
export * from "./engine/Heddle.ts"
export * from "./engine/layer.ts"
export * from "./engine/Monitor.ts"
export type { ObservedLog, Observer, ThreadMark } from "./engine/observer.ts"
export * from "./engine/Registry.ts"
export { HIDDEN, withoutSecrets } from "./engine/SecretAnswers.ts"
export type { Deadlines, McpDefinition } from "./engine/Settings.ts"
export type * from "./export/port.ts"
export * from "./gc/index.ts"
export { budgetsFor } from "./history/budget.ts"
export {
  assistantText,
  clip,
  messageOf,
  replacesHistory,
  sizeOf,
  summaryText,
  withoutImages,
} from "./history/messages.ts"
export { readBack } from "./history/path.ts"
export { SUMMARY_PROMPT, summarise, summarySettings } from "./history/summarise.ts"
export { lossesOf } from "./history/transfer.ts"
export * from "./Ids.ts"
export type * from "./import/port.ts"
export { withMerges } from "./merge/delivery.ts"
export { asOwned } from "./process/ownership.ts"
export { ProcessTree } from "./process/ProcessTree.ts"
export * from "./provider/errors.ts"
export * from "./provider/images.ts"
export * from "./provider/mcp.ts"
export type * from "./provider/port.ts"
export * from "./provider/tokens.ts"
export * from "./provider/transcript.ts"
export { DataFolderLocked, type StoreOpenError, StoreTooNew, StoreUnreadable } from "./store/errors.ts"
export { dropDeletedRows, selectFrom } from "./store/foreignFile.ts"
export { flatMapInSlices, forEachInSlices } from "./store/slices.ts"
export * from "./store/verify.ts"
export { foldersAbove, privateRootOf } from "./workspace/boundary.ts"
export * from "./workspace/Snapshots.ts"
