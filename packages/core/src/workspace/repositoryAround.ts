import { foldersAbove } from "../files/boundary.ts"
import { fromText, toText } from "../files/paths.ts"
import { repositoryAt } from "./git/ignore/repository.ts"

export interface EnclosingRepository {
  /** The top of the work tree. */
  readonly top: string
  /** The git directory that all its worktrees share. */
  readonly commonDir: string
}

/** The nearest repository whose work tree holds the folder, which is given by its real path. */
export const repositoryAround = async (folder: string): Promise<EnclosingRepository | undefined> => {
  for (const top of [folder, ...foldersAbove(folder)]) {
    const repository = await repositoryAt(fromText(top))
    if (repository !== undefined) return { top, commonDir: toText(repository.commonDir) }
  }
  return undefined
}
