/**
 * Heddle adds no ref to a user's repository, so `git gc` there may prune the commits that a reset has left. The
 * snapshot store therefore keeps a pack of whatever only one end of a run reaches.
 */
import { mkdtemp, readdir, rm, stat } from "node:fs/promises"
import { join } from "node:path"
import { toText } from "../../../files/paths.ts"
import type { Git } from "../../worktrees/userGit.ts"
import type { Checkout } from "../ignore/repository.ts"
import type { Limits } from "../limits.ts"
import { LooseObjects } from "../objects.ts"
import type { Store } from "../Store.ts"
import { type GitState, gitOf, linesOf, revisions, tipsOf } from "./state.ts"

/** The repository, with every object that git writes going into a scratch folder. The store clears away what a crash leaves. */
export const withScratchObjects = async <A>(
  store: Store,
  repository: Checkout,
  signal: AbortSignal,
  work: (git: Git, scratch: string) => Promise<A>,
): Promise<A> => {
  const scratch = await mkdtemp(join(store.directory, "objects", "tmp_git_"))
  // In quotes, a colon in the path is no separator.
  const real = JSON.stringify(toText(`${repository.commonDir}/objects`))
  const git = gitOf(repository, signal, { GIT_OBJECT_DIRECTORY: scratch, GIT_ALTERNATE_OBJECT_DIRECTORIES: real })
  return work(git, scratch).finally(() => rm(scratch, { recursive: true, force: true }))
}

const stagedIn = ({ staged }: GitState): ReadonlyArray<string> =>
  staged.flatMap(([, entry]) =>
    entry === null || entry.startsWith("160000") ? [] : entry.slice(entry.indexOf(" ") + 1),
  )

/** Stores the pack of a run, and gives its id. There is none if either end has all that the other has. */
export const packOf = (
  store: Store,
  repository: Checkout,
  before: GitState,
  after: GitState,
  { maxFileBytes }: Limits,
  signal: AbortSignal,
): Promise<{ readonly id: string } | "too large" | undefined> =>
  withScratchObjects(store, repository, signal, async (git, scratch) => {
    const onlyIn = async (own: GitState, other: GitState): Promise<ReadonlyArray<string>> => {
      const [ownBlobs, otherBlobs] = [stagedIn(own), new Set(stagedIn(other))]
      const tips = [own.commit, ...ownBlobs.filter((id) => !otherBlobs.has(id))].filter(
        (id) => !tipsOf(other).includes(id),
      )
      if (tips.length === 0) return []
      const options = ["--objects", "--no-object-names", "--ignore-missing", "--missing=allow-any", "--stdin"]
      return linesOf(await git(["rev-list", ...options, "--not", "--remotes"], revisions(tips, tipsOf(other))))
    }
    const objects = [...(await onlyIn(after, before)), ...(await onlyIn(before, after))]
    if (objects.length === 0) return undefined
    await git(
      ["-c", "pack.packSizeLimit=0", "pack-objects", "--quiet", join(scratch, "run")],
      Buffer.from(`${objects.join("\n")}\n`),
    )
    const pack = join(scratch, (await readdir(scratch)).find((name) => name.endsWith(".pack")) ?? "run.pack")
    if ((await stat(pack)).size > maxFileBytes) return "too large"
    const id = await store.run(["hash-object", "-w", "--no-filters", "--", pack], { signal })
    await store.syncObjectFolders()
    return { id: `${id}`.trim() }
  })

/** Gives git the objects of the packs that it lacks. */
export const unpack = async (
  store: Store,
  git: Git,
  packs: ReadonlyArray<string>,
  signal: AbortSignal,
): Promise<void> => {
  const objects = new LooseObjects(store.directory)
  for (const id of new Set(packs)) {
    signal.throwIfAborted()
    await git(["-c", "core.fsync=objects", "unpack-objects", "-q"], await objects.read(id))
  }
}
