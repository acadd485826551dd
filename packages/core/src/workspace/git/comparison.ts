import { mkdtemp, rm, writeFile } from "node:fs/promises"
import { tmpdir } from "node:os"
import { join } from "node:path"
import { hasCode } from "../../files/disk.ts"
import type { Change } from "./diff.ts"
import { editTree } from "./editTree.ts"
import { LooseObjects } from "./objects.ts"
import { streamGit } from "./process.ts"
import type { Store } from "./Store.ts"
import { EMPTY_TREE } from "./tree.ts"

/** Git's diff of chosen changes and no others. */
export interface Comparison {
  /** The changes, in the order in which git reports them. */
  readonly order: ReadonlyArray<Change>
  /** Starts one git process. Before each pair of trees, its output has a line with their two ids. */
  readonly run: (options: ReadonlyArray<string>, allBinary?: boolean) => AsyncIterable<Buffer>
}

/** A tree holds a path once, so the nth change of every path goes into the nth pair of trees. */
const roundsOf = (files: ReadonlyArray<ReadonlyArray<Change>>): ReadonlyArray<ReadonlyArray<Change>> => {
  const rounds: Array<Array<Change>> = []
  for (const changes of files) {
    for (const [at, change] of changes.entries()) {
      rounds[at] ??= []
      rounds[at].push(change)
    }
  }
  return rounds
}

/**
 * Git compares only trees, so this makes some that hold nothing but the changes, and removes them after `use`.
 * `files` has the changes of each path, sorted by path.
 */
export const withComparison = <A>(
  store: Store,
  files: ReadonlyArray<ReadonlyArray<Change>>,
  signal: AbortSignal,
  use: (comparison: Comparison) => Promise<A>,
): Promise<A> => {
  const rounds = roundsOf(files)
  const compareIn = async (prefix: string): Promise<A> => {
    const scratch = await mkdtemp(prefix)
    try {
      const objects = new LooseObjects(scratch)
      let pairs = ""
      for (const changes of rounds) {
        const tree = (side: "from" | "to") =>
          editTree(objects, EMPTY_TREE, new Map(changes.map((change) => [change.path, change[side]])))
        pairs += `${await tree("from")} ${await tree("to")}\n`
      }
      await objects.flushUnsynced(signal)
      await writeFile(join(scratch, "all-binary"), "* -diff\n")

      const run: Comparison["run"] = (options, allBinary = false) => {
        const config = allBinary ? ["-c", "core.attributesFile=all-binary"] : []
        const args = [...config, "diff-tree", "--stdin", "-r", "--no-renames", ...options]
        const env = { GIT_DIR: store.directory, GIT_ALTERNATE_OBJECT_DIRECTORIES: "objects" }
        return streamGit({ args, cwd: scratch, env, input: Buffer.from(pairs), signal })
      }
      return await use({ order: rounds.flat(), run })
    } finally {
      await rm(scratch, { recursive: true, force: true })
    }
  }
  // The store clears away what a crash leaves under this prefix. A diff is a read, and goes on when its disk is full.
  return compareIn(join(store.directory, "objects", "tmp_diff_")).catch((error: unknown) =>
    hasCode(error, ["ENOSPC", "EDQUOT"]) ? compareIn(join(tmpdir(), "heddle-diff-")) : Promise.reject(error),
  )
}
