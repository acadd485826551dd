import type { GitHead } from "@heddle/contracts"
import type { GitState, Refs } from "./state.ts"

/** HEAD, and the commits of some branches. Null is a branch that does not exist. */
export interface Position extends GitHead {
  readonly tips: ReadonlyArray<readonly [name: string, commit: string | null]>
}

export const tipOf = ({ branches }: Refs, name: string): string | null =>
  branches.find(([other]) => other === name)?.[1] ?? null

export const tipsOf = (refs: Refs): ReadonlyArray<string | null> => [
  refs.commit,
  ...refs.branches.map(([, commit]) => commit),
]

/** The branches that were made, moved or deleted. One that another worktree has checked out is that worktree's. */
export const changedBranches = (from: Refs, to: Refs): ReadonlyArray<string> => {
  const [before, after] = [new Map(from.branches), new Map(to.branches)]
  return [...new Set([...before.keys(), ...after.keys()])].filter(
    (name) => before.get(name) !== after.get(name) && before.get(name) !== null && after.get(name) !== null,
  )
}

export const sameHead = (a: GitHead, b: GitHead): boolean => a.commit === b.commit && a.branch === b.branch

export const changesRepository = (from: GitState | undefined, to: GitState | undefined): boolean => {
  if (from === undefined || to === undefined) return from !== to
  const isSame = sameHead(from, to) && `${from.stash}` === `${to.stash}` && `${from.staged}` === `${to.staged}`
  return !isSame || from.underWay !== to.underWay || changedBranches(from, to).length > 0
}

/** What a reset takes back of a run: HEAD, and the branches that it was on at either end. */
export const moveOf = (before: Refs, after: Refs): { readonly from: Position; readonly to: Position } => {
  const names = changedBranches(before, after).filter((name) => name === before.branch || name === after.branch)
  const positionIn = (refs: Refs): Position => ({
    commit: refs.commit,
    branch: refs.branch,
    tips: names.map((name) => [name, tipOf(refs, name)]),
  })
  return { from: positionIn(before), to: positionIn(after) }
}

export const isAt = (refs: Refs, position: Position): boolean =>
  sameHead(refs, position) && position.tips.every(([name, commit]) => tipOf(refs, name) === commit)

/** The refs after a move. A branch that HEAD comes to, and that the move does not name, stays where it is. */
export const movedTo = (refs: Refs, { commit, branch, tips }: Position): Refs => {
  const branches = new Map(refs.branches)
  for (const [name, tip] of tips) {
    if (tip === null) branches.delete(name)
    else branches.set(name, tip)
  }
  return { ...refs, branch, commit: branch === null ? commit : (branches.get(branch) ?? null), branches: [...branches] }
}
