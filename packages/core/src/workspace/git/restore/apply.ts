import { mkdir, rmdir, unlink } from "node:fs/promises"
import { SnapshotError, type Step } from "../../Snapshots.ts"
import { diff } from "../diff.ts"
import { ABSENT, inBatches, inspect, syncFolder, UNREADABLE, unless } from "../disk.ts"
import type { Job } from "../job.ts"
import { ancestors, type BytePath, fromText, toBytes, toText } from "../paths.ts"
import { discardDraft } from "../replaceFile.ts"
import type { Store } from "../Store.ts"
import { withContents } from "./blobs.ts"
import { write } from "./write.ts"

/** Each action looks at what is on disk and assumes nothing from `step.from`, so it can start from any state. */
export const apply = async (store: Store, folder: string, step: Step, { signal, extend }: Job): Promise<void> => {
  const root = fromText(folder)
  const changes = await diff(store, step, signal)
  const removals = changes.flatMap(({ path, to }) => (to ? [] : path))
  const writes = changes.flatMap(({ path, to }) => (to ? { path, ...to } : []))
  const proceed = () => {
    signal.throwIfAborted()
    extend()
  }

  for (const path of removals) {
    proceed()
    await remove(root, path)
  }
  for await (const [{ path, mode }, content] of withContents(store, writes, signal)) {
    proceed()
    await makeWay(root, path)
    await write(`${root}/${path}`, mode, content)
  }
  // Last, so that a folder whose files were all replaced stays the same folder. Innermost first.
  for (const path of foldersOf(removals).sort().reverse()) {
    proceed()
    if (await isReachable(root, path)) await unless(STAYS, rmdir(toBytes(`${root}/${path}`)))
  }
  await inBatches(["", ...foldersOf(changes.map(({ path }) => path))], signal, async (path) => {
    proceed()
    if ((await inspect(`${root}/${path}`))?.isDirectory()) await syncFolder(`${root}/${path}`)
  })
}

const STAYS = [...ABSENT, ...UNREADABLE, "ENOTEMPTY", "EEXIST", "EBUSY"]

const foldersOf = (paths: ReadonlyArray<BytePath>): Array<BytePath> => [...new Set(paths.flatMap(ancestors))]

/** Whether only real folders lead to the path. Behind a link lies somebody else's file. */
const isReachable = async (root: BytePath, path: BytePath): Promise<boolean> => {
  for (const folder of ancestors(path)) if (!(await inspect(`${root}/${folder}`))?.isDirectory()) return false
  return true
}

const remove = async (root: BytePath, path: BytePath): Promise<void> => {
  if (!(await isReachable(root, path))) return
  const absolute = `${root}/${path}`
  await discardDraft(absolute)
  if ((await inspect(absolute))?.isDirectory() === false) await unless(ABSENT, unlink(toBytes(absolute)))
}

const makeWay = async (root: BytePath, path: BytePath): Promise<void> => {
  for (const folder of ancestors(path)) {
    const stats = await inspect(`${root}/${folder}`)
    if (stats === undefined) await mkdir(toBytes(`${root}/${folder}`))
    else if (!stats.isDirectory()) {
      throw new SnapshotError({
        message: `Could not restore ${toText(path)}: ${toText(folder)} is no longer a folder. Move it away and try again.`,
      })
    }
  }
}
