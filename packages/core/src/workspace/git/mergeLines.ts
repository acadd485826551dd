import { mkdtemp, rm, writeFile } from "node:fs/promises"
import { join } from "node:path"
import type { MergeSides } from "../Snapshots.ts"
import { LooseObjects } from "./objects.ts"
import { GitFailed } from "./process.ts"
import type { Store } from "./Store.ts"

/** In the order that `git merge-file` takes them. */
const SIDES = ["ours", "base", "theirs"] as const

/** Up to this, its exit status is the number of conflicts. Any other is a failure. */
const MOST_CONFLICTS = 127

/** Merges three versions of a file, given by their object ids, and stores the result. */
export const mergeLines = async (
  store: Store,
  ids: MergeSides,
  signal: AbortSignal,
): Promise<{ readonly id: string } | "binary" | "same_lines"> => {
  // The store clears away what a crash leaves under this prefix.
  const scratch = await mkdtemp(join(store.directory, "objects", "tmp_merge_"))
  try {
    const versions = SIDES.map((side) => ({ id: ids[side], file: join(scratch, side) }))
    const objects = new LooseObjects(store.directory)
    for (const { id, file } of versions) {
      const content = await objects.read(id)
      if (content.includes(0)) return "binary"
      await writeFile(file, content)
    }
    const input = await store.run(["merge-file", "--stdout", "--quiet", ...versions.map(({ file }) => file)], {
      signal,
    })
    const id = await store.run(["hash-object", "-w", "--no-filters", "--stdin"], { input, signal })
    return { id: id.toString().trim() }
  } catch (error) {
    if (error instanceof GitFailed && error.status !== null && error.status <= MOST_CONFLICTS) return "same_lines"
    throw error
  } finally {
    await rm(scratch, { recursive: true, force: true })
  }
}
