import type { BytePath } from "../../../files/paths.ts"
import { statIfAny } from "../ignore/repository.ts"

const UNDER_WAY = [
  ["MERGE_HEAD", "merge"],
  ["rebase-merge", "rebase"],
  ["rebase-apply", "rebase"],
  ["CHERRY_PICK_HEAD", "cherry-pick"],
  ["REVERT_HEAD", "revert"],
] as const

/** What git is in the middle of in a work tree, if anything. */
export const workUnderWay = async (gitDir: BytePath, look = statIfAny): Promise<string | undefined> => {
  const found = await Promise.all(UNDER_WAY.map(([file]) => look(`${gitDir}/${file}`)))
  return UNDER_WAY.find((_, at) => found[at] !== undefined)?.[1]
}

export const finishFirst = (work: string): string =>
  `A ${work} is under way in the repository. Finish or abort it first.`
