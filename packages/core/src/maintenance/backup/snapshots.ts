import { join } from "node:path"
import { Store } from "../../workspace/git/Store.ts"
import { isObjectId } from "../../workspace/git/tree.ts"

const linesOf = (ids: ReadonlyArray<string>): Buffer => Buffer.from(ids.map((id) => `${id}\n`).join(""))

/** Gives the objects in `root` a git directory, and a warning if the named snapshots need any that it lacks. */
export const checkSnapshots = async (
  root: string,
  named: ReadonlyArray<string>,
  signal: AbortSignal,
): Promise<ReadonlyArray<string>> => {
  const ids = named.filter(isObjectId)
  if (ids.length === 0) return []
  const store = new Store(join(root, "snapshots"))
  await store.ensure()
  const roots = await store.run(["cat-file", "--batch-check"], { input: linesOf(ids), signal })
  let missing = roots.toString().match(/ missing$/gm)?.length ?? 0
  const args = ["rev-list", "--objects", "--quiet", "--ignore-missing", "--missing=print", "--stdin"]
  missing += (await store.run(args, { input: linesOf(ids), signal })).toString().match(/^\?/gm)?.length ?? 0
  if (missing === 0) return []
  return [
    `The data folder had already lost ${missing} of its snapshots' objects. Some checkpoints cannot restore files.`,
  ]
}
