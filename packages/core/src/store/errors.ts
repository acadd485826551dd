import * as Data from "effect/Data"

interface Explained {
  readonly message: string
}

export class DataFolderLocked extends Data.TaggedError("DataFolderLocked")<Explained> {}
export class StoreTooNew extends Data.TaggedError("StoreTooNew")<Explained> {}
export class StoreUnreadable extends Data.TaggedError("StoreUnreadable")<Explained> {}

export type StoreOpenError = DataFolderLocked | StoreTooNew | StoreUnreadable

/** The innermost message, since @effect/sql wraps the driver's error in one that says little. */
export const rootMessage = (failure: unknown): string => {
  if (!(failure instanceof Error)) return String(failure)
  return failure.cause === undefined ? failure.message : rootMessage(failure.cause)
}
