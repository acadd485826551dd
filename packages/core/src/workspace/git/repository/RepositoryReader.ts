import { readdir } from "node:fs/promises"
import { ABSENT, UNREADABLE, unless } from "../../../files/disk.ts"
import { type BytePath, inOrder, toBytes } from "../../../files/paths.ts"
import type { Details } from "../details.ts"
import { type Checkout, readIfAny } from "../ignore/repository.ts"
import type { Pass } from "../ignore/Scopes.ts"
import { GitFailed } from "../process.ts"
import { combine, Memo, stampOf } from "../stamp.ts"
import { type GitState, gitOf, type Refs, readRefs, readStaged, workUnderWay } from "./state.ts"

export interface Repositories extends Pick<Details, "nested"> {
  readonly state: GitState | undefined
  /** When its refs or index last changed. */
  readonly changedAt: number
}

/** Reads a folder's repositories at each capture. Git is asked only when the files that hold their state have changed. */
export class RepositoryReader {
  readonly #refs = new Memo<Promise<Refs>>()
  readonly #staged = new Memo<Promise<GitState["staged"]>>()

  async read(found: ReadonlyMap<BytePath, Checkout>, pass: Pass): Promise<Repositories> {
    const own = found.get("")
    const nested = await Promise.all(
      inOrder(found)
        .filter(([path]) => path !== "")
        .map(async ([path, repository]) => [path, await positionOf(repository, pass)] as const),
    )
    const state = own === undefined ? { state: undefined, changedAt: 0 } : await this.#stateOf(own, pass)
    for (const memo of [this.#refs, this.#staged]) memo.sweep()
    return { ...state, nested: nested.length === 0 ? undefined : nested }
  }

  async #stateOf(repository: Checkout, { observed, signal }: Pass): Promise<Omit<Repositories, "nested">> {
    const { gitDir, commonDir } = repository
    const now = Date.now()
    const shared = ["packed-refs", "refs/stash", "logs/refs/stash", "reftable"].map((name) => `${commonDir}/${name}`)
    const paths = [`${gitDir}/index`, `${gitDir}/HEAD`, `${gitDir}/reftable`, ...shared]
    const stats = await Promise.all(paths.map(observed.statIfAny))
    // Git moves a branch by renaming a file into its folder, which changes the folder.
    const folders = [`${commonDir}/refs/heads`]
    for (const folder of folders) {
      stats.push(await observed.statIfAny(folder))
      const options = { encoding: "latin1", withFileTypes: true } as const
      const entries = (await unless([...ABSENT, ...UNREADABLE], readdir(toBytes(folder), options))) ?? []
      folders.push(...entries.flatMap((entry) => (entry.isDirectory() ? `${folder}/${entry.name}` : [])))
    }
    const [index, ...others] = stats.map((found) => stampOf(found, now))
    const changedAt = Math.max(...stats.map((found) => found?.ctimeMs ?? 0))

    const underWay = await workUnderWay(gitDir, observed.statIfAny)
    const git = gitOf(repository, signal)
    try {
      const refs = await this.#refs.get(gitDir, combine(...others), () => readRefs(git))
      const staged = await this.#staged.get(`${gitDir} ${refs.commit}`, index, () => readStaged(git, refs.commit))
      return { state: { ...refs, staged, ...(underWay && { underWay }) }, changedAt }
    } catch (error) {
      // The files of a repository that git cannot read are captured all the same. `resetGit` refuses such a checkpoint.
      if (error instanceof GitFailed) return { state: undefined, changedAt }
      throw error
    }
  }
}

/** Every move of HEAD lengthens its log, so no git process is needed for each submodule. */
const positionOf = async ({ gitDir }: Checkout, { observed }: Pass): Promise<string> => {
  const log =
    (await observed.statIfAny(`${gitDir}/logs/HEAD`)) ?? (await observed.statIfAny(`${gitDir}/reftable/tables.list`))
  return `${await readIfAny(`${gitDir}/HEAD`)}${log?.size ?? 0}`
}
