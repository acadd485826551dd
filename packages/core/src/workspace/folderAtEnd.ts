import type { FolderIdentity } from "@heddle/contracts"
import * as Effect from "effect/Effect"
import type { ThreadState } from "../domain/thread.ts"
import type { RunRow } from "../projection/tables.ts"
import type { RunFiles } from "./Checkpoints.ts"
import { identityOf } from "./identity.ts"
import type { Snapshots } from "./Snapshots.ts"
import { knownFolderOf, whyDifferent } from "./sameFolder.ts"

/**
 * A run's files, checked against the folder that it began in. If another had taken its place by the end, what
 * differs between the two is not the run's change. `folder` is set if the same folder has a new identity.
 */
export const inSameFolder = (
  thread: ThreadState,
  run: RunRow,
  files: RunFiles,
  wasCutOff: boolean,
): Effect.Effect<RunFiles & { readonly folder?: FolderIdentity }, never, Snapshots> =>
  Effect.gen(function* () {
    const began = knownFolderOf(run)
    const path = thread.settings.worktreePath
    if (began === undefined || path === null || run.snapshot_before === null || files.snapshot === null) return files
    const { folder } = yield* identityOf(thread)
    if (folder === undefined || folder.inode === began.identity.inode) return files

    // An agent may make its own folder anew, so the files have to be alike only if Heddle was away meanwhile.
    const trace = { ...began, snapshots: wasCutOff ? [run.snapshot_before] : [], next: files.snapshot }
    const reason = yield* Effect.catchAll(whyDifferent(path, trace), ({ message }) => Effect.succeed(message))
    if (reason === null) return { ...files, folder }
    const text = `This run's files were not captured, because it began in another folder. ${reason}`
    return { ...files, snapshot: null, files: null, notes: [{ type: "notice", code: "files_not_captured", text }] }
  })
