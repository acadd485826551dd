import {
  type FolderIdentity,
  type HeddleError,
  InvalidRequest,
  type RestoreFiles,
  SavedFilesNotFound,
} from "@heddle/contracts"
import * as Either from "effect/Either"
import { archived, busy } from "../decision.ts"
import { isBusy, type ThreadState, worksInOwnFolder } from "../thread.ts"

/** The paths that a restore overwrote when it took a folder from the snapshot `saved` to `target`. */
export interface Save {
  readonly worktreePath: string | null
  readonly folder?: FolderIdentity | null
  readonly saved: string
  readonly target: string
  readonly paths: ReadonlyArray<string>
}

/** Gives the part of the save to write back. */
export const decideRestoreFiles = (
  thread: ThreadState,
  { savedId, paths }: RestoreFiles,
  save: Save | null,
): Either.Either<Save, HeddleError> => {
  const notFound = (field: string, message: string) =>
    Either.left(new SavedFilesNotFound({ threadId: thread.id, field, message: `${field}: ${message}` }))
  if (thread.archived) return Either.left(archived(thread))
  if (isBusy(thread)) return Either.left(busy(thread))
  if (save === null) {
    return notFound("savedId", `thread "${thread.id}" has no saved files ${savedId}. List them with files.saved.`)
  }
  // A user's folder may have moved, which the caller finds out from its identity.
  const mayHaveMoved = Boolean(save.folder) && !worksInOwnFolder(thread)
  if (save.worktreePath !== thread.settings.worktreePath && !mayHaveMoved) {
    const folder = save.worktreePath ?? "its private folder"
    const message = `savedId: these files belong in ${folder}, which thread "${thread.id}" has left. Move the thread back there first.`
    return Either.left(new InvalidRequest({ field: "savedId", message }))
  }
  if (paths === undefined) return Either.right(save)

  const known = new Set(save.paths)
  const unknown = paths.find((path) => !known.has(path))
  if (unknown === undefined) return Either.right({ ...save, paths })
  return notFound(
    "paths",
    `${JSON.stringify(unknown)} is not among the saved files ${savedId}. List them with files.saved.`,
  )
}
