import { constants } from "node:fs"
import { open } from "node:fs/promises"
import { ABSENT, all, UNREADABLE, unless } from "../../../files/disk.ts"
import { type BytePath, toBytes } from "../../../files/paths.ts"
import { editTree } from "../editTree.ts"
import { LooseObjects } from "../objects.ts"
import type { Store } from "../Store.ts"
import { type Entry, EXECUTABLE, REGULAR } from "../tree.ts"
import type { Update } from "./KeptIndex.ts"

/** Every capture reads these paths again until the index is next written, so they must stay few and small. */
const MAX_PATHS = 12
const MAX_BYTES = 2 ** 20

/**
 * The snapshot `base` with a small update, which spares two git processes that would each rewrite the index.
 * It is on disk when this returns. `undefined` leaves the update to git.
 */
export const amend = async (
  store: Store,
  root: BytePath,
  base: string,
  update: Update,
): Promise<string | undefined> => {
  const { edits, reads } = update
  const bytes = [...reads.values()].reduce((total, size) => total + size, 0)
  if (edits.size + reads.size > MAX_PATHS || bytes > MAX_BYTES) return undefined

  const objects = new LooseObjects(store.directory)
  const files = await all(
    [...reads.keys()].map(async (path) => [path, await addFile(objects, `${root}/${path}`)] as const),
  )
  if (files.some(([, entry]) => entry === undefined)) return undefined
  const snapshot = await editTree(objects, base, new Map([...edits, ...files]))
  await store.keep(objects)
  return snapshot
}

/** Gives nothing for a link, or for what has stopped being a small file since it was measured. */
const addFile = async (objects: LooseObjects, path: BytePath): Promise<Entry | undefined> => {
  const flags = constants.O_RDONLY | constants.O_NOFOLLOW | constants.O_NONBLOCK
  const file = await unless([...ABSENT, ...UNREADABLE], open(toBytes(path), flags))
  if (file === undefined) return undefined
  try {
    const stats = await file.stat()
    if (!stats.isFile() || stats.size > MAX_BYTES) return undefined
    return { mode: stats.mode & 0o100 ? EXECUTABLE : REGULAR, id: objects.add("blob", await file.readFile()) }
  } finally {
    await file.close()
  }
}
