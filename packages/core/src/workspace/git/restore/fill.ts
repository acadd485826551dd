import { rm } from "node:fs/promises"
import { inspect } from "../../../files/disk.ts"
import { type BytePath, fromText, toText } from "../../../files/paths.ts"
import { compare, filesIn } from "../compare.ts"
import { withDetails } from "../details.ts"
import { diskFor, takingTurns } from "../direct.ts"
import { editTree } from "../editTree.ts"
import { repositoryAt } from "../ignore/repository.ts"
import { LooseObjects } from "../objects.ts"
import type { Store } from "../Store.ts"
import { EMPTY_TREE, EXECUTABLE, isMark } from "../tree.ts"
import { Folders } from "./Folders.ts"
import { syncWritten } from "./sync.ts"

/**
 * Gives a new folder the files of a snapshot, and tells which paths the snapshot left out. Nobody else knows of the
 * folder yet, so git can write them all in one go. That also fills `index`, which spares its first capture reading them.
 */
export const fill = async (
  store: Store,
  folder: string,
  index: string,
  snapshot: string,
  signal: AbortSignal,
): Promise<ReadonlyArray<BytePath>> => {
  if (snapshot === EMPTY_TREE) return []
  const difference = await compare(store, { from: EMPTY_TREE, to: snapshot }, signal)
  const leftOut = difference.changes.flatMap(({ path, to }) => (isMark(to) ? path : []))
  const objects = new LooseObjects(store.directory)
  const unmarked = await editTree(objects, snapshot, new Map(leftOut.map((path) => [path, undefined])))
  const tree = await withDetails(objects, unmarked, {})
  await store.keep(objects)

  // A worktree's repository has most of the files too, and in packs, which are read far faster than loose objects.
  const root = fromText(folder)
  const repository = difference.to.git?.commit?.length === EMPTY_TREE.length ? await repositoryAt(root) : undefined
  const alternate = repository && toText(`${repository.commonDir}/objects`)
  // A folder by this name may have been here before.
  await rm(index, { force: true })
  await store.run(["read-tree", "--reset", "-u", tree], { index, workTree: folder, alternate, signal })

  const disk = diskFor(await inspect(root), store.device)
  const folders = new Folders(root, disk, difference)
  const files = filesIn(difference)
  const pause = takingTurns(signal)
  const umask = process.umask()
  for (const { path, to } of files) {
    const written = (to?.mode === EXECUTABLE ? 0o777 : 0o666) & ~umask
    if (to?.permissions === undefined || to.permissions === written) continue
    await pause()
    await disk.chmod(folders.absolute(path), to.permissions)
  }
  await folders.finish()
  await syncWritten(root, files, difference.folders, signal)
  return leftOut
}
