import { relative } from "node:path"
import { type FastForward, type RestorePlan, SnapshotError } from "../../Snapshots.ts"
import type { Captured } from "../capture/Capturer.ts"
import { readDetails } from "../details.ts"
import type { Limits } from "../limits.ts"
import { LooseObjects } from "../objects.ts"
import { revise } from "../revise.ts"
import type { Store } from "../Store.ts"
import { packOf } from "./packs.ts"
import type { GitReset, ResetSide } from "./reset.ts"
import { type GitState, gitOf, type IndexEdit, movedTo, parseRawDiff, RAW_DIFF } from "./state.ts"

/**
 * Makes the move part of the restore's target, so that a crash leaves both the files and the branch, or neither. The
 * two ends are recorded as those of a run that made the commits, and a rollback treats them alike.
 */
export const fastForward = async (
  store: Store,
  { root, survey }: Captured,
  { saved, target }: RestorePlan,
  commits: { readonly from: string; readonly to: string },
  limits: Limits,
  signal: AbortSignal,
): Promise<FastForward> => {
  const repository = survey.repositories.get("")
  const { git: before } = await readDetails(new LooseObjects(store.directory), saved)
  if (repository === undefined || before?.commit !== commits.from || before.branch === null) {
    throw new SnapshotError({ message: "The branch was moved by something else during the merge. Try again." })
  }

  const { branch } = before
  const git = gitOf(repository, signal)
  const changes = parseRawDiff(await git(["diff-tree", "-r", ...RAW_DIFF, commits.from, commits.to, "--"]))
  const changed = new Set(changes.map(({ path }) => path))
  const staged = new Map(before.staged)
  const side = (commit: string, index: ReadonlyArray<IndexEdit>): ResetSide => ({
    commit,
    branch,
    tips: [[branch, commit]],
    index,
  })
  const unstaged = changes.filter(({ path }) => !staged.has(path))
  const reset: GitReset = {
    top: relative(root, repository.top),
    from: side(
      commits.from,
      unstaged.map(({ path, from }) => [path, from]),
    ),
    to: side(
      commits.to,
      unstaged.map(({ path, to }) => [path, to]),
    ),
    packs: [],
    cause: "merge",
  }
  const after: GitState = { ...movedTo(before, reset.to), staged: before.staged.filter(([path]) => !changed.has(path)) }
  const pack = await packOf(store, repository, before, after, limits, signal)
  const kept = pack === "too large" ? { notes: { unpacked: true as const } } : pack && { pack: pack.id }
  return {
    target: await revise(store, target, { details: { reset } }),
    before: await revise(store, saved, { details: { ...kept } }),
    after: await revise(store, target, { details: { git: after } }),
  }
}
