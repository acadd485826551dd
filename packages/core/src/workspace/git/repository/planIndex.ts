import { relative } from "node:path"
import type { BytePath } from "../../../files/paths.ts"
import type { GitRun, ResetRequest } from "./planReset.ts"
import { type IndexEdit, parseRawDiff, RAW_DIFF, type Refs, treeOf } from "./state.ts"

export interface IndexPlan {
  readonly from: ReadonlyArray<IndexEdit>
  readonly to: ReadonlyArray<IndexEdit>
  /** The paths among them whose staged version is of no run. */
  readonly byOthers: ReadonlyArray<BytePath>
}

/** The index becomes the checkpoint's, apart from what somebody has staged in paths that the runs had no part in. */
export const planIndex = async (
  request: ResetRequest,
  refs: Refs,
  taken: ReadonlyArray<GitRun>,
): Promise<IndexPlan> => {
  const { git, now, arrival, checkpoint, root, repository, written } = request
  const lastTaken = taken.at(-1)
  const states = [arrival, lastTaken?.redo ? lastTaken.after : lastTaken?.before, checkpoint]
  const wanted = new Map(states.find((state) => state?.commit === refs.commit)?.staged)
  const staged = new Map(now.staged)
  const [nowTree, wantedTree] = [await treeOf(git, now.commit), await treeOf(git, refs.commit)]
  const committed = parseRawDiff(await git(["diff-tree", "-r", ...RAW_DIFF, nowTree, wantedTree, "--"]))
  const byRuns = taken.flatMap(({ before, after }) => {
    const [a, b] = [new Map(before.staged), new Map(after.staged)]
    return [...before.staged, ...after.staged].filter(([path]) => a.get(path) !== b.get(path))
  })
  const prefix = relative(repository.top, root)
  const paths = new Set([
    ...committed.map(({ path }) => path),
    ...byRuns.map(([path]) => path),
    ...written.map((path) => (prefix === "" ? path : `${prefix}/${path}`)),
  ])

  const inCommits = new Map(committed.map((change) => [change.path, change]))
  const needsTree = [...paths].some((path) => !inCommits.has(path) && staged.get(path) !== wanted.get(path))
  const whole = needsTree
    ? parseRawDiff(await git(["diff-tree", "-r", ...RAW_DIFF, await treeOf(git, null), nowTree, "--"]))
    : []
  const inBoth = new Map(whole.map(({ path, to }) => [path, to]))

  const from: Array<IndexEdit> = []
  const to: Array<IndexEdit> = []
  for (const path of paths) {
    const sides = inCommits.get(path) ?? { from: inBoth.get(path) ?? null, to: inBoth.get(path) ?? null }
    const [old = sides.from, entry = sides.to] = [staged.get(path), wanted.get(path)]
    if (old === entry) continue
    from.push([path, old])
    to.push([path, entry])
  }
  const known = new Set(byRuns.map((edit) => `${edit}`))
  return { from, to, byOthers: from.flatMap((edit) => (staged.get(edit[0]) && !known.has(`${edit}`) ? edit[0] : [])) }
}
