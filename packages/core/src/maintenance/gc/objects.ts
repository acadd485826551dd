import { lstat, readdir, rm } from "node:fs/promises"
import { join } from "node:path"
import { ABSENT, inBatches, syncFolder, unless } from "../../files/disk.ts"
import { fromText } from "../../files/paths.ts"
import type { Job } from "../../workspace/git/job.ts"
import type { Store } from "../../workspace/git/Store.ts"
import { isObjectId } from "../../workspace/git/tree.ts"

const namesIn = async (folder: string): Promise<ReadonlyArray<string>> => (await unless(ABSENT, readdir(folder))) ?? []

const looseObjects = async (objects: string): Promise<Set<string>> => {
  const ids = new Set<string>()
  for (const prefix of await namesIn(objects)) {
    if (prefix.length !== 2) continue
    for (const rest of await namesIn(join(objects, prefix))) if (isObjectId(prefix + rest)) ids.add(prefix + rest)
  }
  return ids
}

/** A snapshot that is already gone keeps nothing. One that is damaged fails, since what it needs is unknown. */
async function* reachable(store: Store, snapshots: ReadonlyArray<string>, signal: AbortSignal) {
  const input = Buffer.from(snapshots.flatMap((id) => (isObjectId(id) ? `${id}\n` : [])).join(""))
  if (input.length === 0) return
  const args = ["rev-list", "--objects", "--no-object-names", "--ignore-missing", "--missing=allow-any", "--stdin"]
  let partial = ""
  for await (const chunk of store.stream(args, { input, signal })) {
    const lines = `${partial}${chunk}`.split("\n")
    partial = lines.pop() ?? ""
    yield lines
  }
}

/** Frees the objects that none of the snapshots holds. Nothing else may be using the store. */
export const sweepObjects = async (store: Store, snapshots: ReadonlyArray<string>, dryRun: boolean, job: Job) => {
  const objects = join(store.directory, "objects")
  const garbage = await looseObjects(objects)
  if (garbage.size === 0) return { objects: 0, bytes: 0 }
  for await (const ids of reachable(store, snapshots, job.signal)) {
    job.extend()
    for (const id of ids) garbage.delete(id)
  }

  if (!dryRun && garbage.size > 0) await dropIndexes(store)
  let bytes = 0
  await inBatches([...garbage], job.signal, async (id) => {
    job.extend()
    const path = join(objects, id.slice(0, 2), id.slice(2))
    const { size } = await lstat(path)
    bytes += size
    if (!dryRun) await rm(path)
  })
  return { objects: garbage.size, bytes }
}

/** A kept index vouches for the objects that it lists, so it must be gone for good before any of them is. */
const dropIndexes = async (store: Store): Promise<void> => {
  const indexes = join(store.directory, "indexes")
  for (const name of await namesIn(indexes)) await rm(join(indexes, name))
  await syncFolder(fromText(indexes))
}
