import { readdir, readFile, realpath } from "node:fs/promises"
import { basename, dirname, join, resolve } from "node:path"
import * as Effect from "effect/Effect"
import { ABSENT, replaceFile, unless } from "../../files/disk.ts"
import { fromText } from "../../files/paths.ts"
import { rootMessage } from "../../store/errors.ts"
import { repositoryAround } from "../git/ignore/repository.ts"
import { foldersIn, readRecord, recordsIn, type Worktree, writeRecord } from "./record.ts"

/*
 * A worktree's `.git` file names its registration in the repository, whose `gitdir` file names the worktree. Both
 * hold absolute paths, so a move of either side breaks them.
 */

const linkIn = async (folder: string, name: string): Promise<string | undefined> => {
  const text = await unless([...ABSENT, "EISDIR"], readFile(join(folder, name), "utf8"))
  return text === undefined ? undefined : resolve(folder, text.trimEnd().replace(/^gitdir: /, ""))
}

const isSamePlace = async (a: string | undefined, b: string): Promise<boolean> =>
  a !== undefined && (a === b || (await unless(ABSENT, realpath(a))) === (await realpath(b)))

const writeLink = (file: string, text: string): Promise<void> =>
  replaceFile(fromText(file), Buffer.from(`${text}\n`), { mode: 0o644 })

export interface LinkedFolder {
  readonly folder: string
  /** Its real path. */
  readonly root: string
  readonly worktree: Worktree
  /** Where its `.git` file leads. */
  readonly link: string
}

/** Undefined unless the private folder is a worktree. */
const linkedFolderAt = async (folder: string): Promise<LinkedFolder | undefined> => {
  const [worktree, link] = await Promise.all([readRecord(folder), linkIn(folder, ".git")])
  return worktree && link !== undefined ? { folder, root: await realpath(folder), worktree, link } : undefined
}

export const linkedFoldersIn = async (data: string): Promise<ReadonlyArray<LinkedFolder>> => {
  const found = []
  for (const name of (await unless(ABSENT, readdir(recordsIn(data)))) ?? []) {
    found.push(await linkedFolderAt(join(foldersIn(data), name)))
  }
  return found.filter((folder) => folder !== undefined)
}

/** Gives the reason why the worktree cannot have its registration in the repository back, or gives it back. */
export const reattach = async ({ root, link }: LinkedFolder, repository: string): Promise<string | undefined> => {
  const registration = join(repository, "worktrees", basename(link))
  const owner = dirname((await linkIn(registration, "gitdir")) ?? "")
  if (basename(owner) !== basename(root)) return `${repository} has gone, or no longer lists it`
  // Two folders on one registration would share a HEAD and an index.
  if (!(await isSamePlace(owner, root)) && (await isSamePlace(await linkIn(owner, ".git"), registration))) {
    return `${owner} still has its branch`
  }
  if (link !== registration) await writeLink(join(root, ".git"), `gitdir: ${registration}`)
  if (owner !== root) await writeLink(join(registration, "gitdir"), join(root, ".git"))
  return undefined
}

/** A repository that is out of reach may come back, so a worktree that cannot be mended stays as it is. */
const relink = (
  find: () => Promise<ReadonlyArray<LinkedFolder | undefined>>,
  readPlaces: Effect.Effect<ReadonlyArray<string>, unknown>,
): Effect.Effect<void> =>
  Effect.gen(function* () {
    const apart = yield* Effect.tryPromise(async () => {
      const folders = (await find()).filter((folder) => folder !== undefined)
      const reasons = await Promise.all(folders.map((folder) => reattach(folder, folder.worktree.repository)))
      return folders.filter((_, at) => reasons[at] !== undefined)
    })
    if (apart.length === 0) return
    const places = yield* readPlaces
    yield* Effect.tryPromise(async () => {
      const repositories = await repositoriesAt(places)
      for (const folder of apart) await moveToFirstOf(repositories, folder)
    })
  }).pipe(
    Effect.catchAll((failure) =>
      Effect.logWarning(`The links between a worktree and its repository were not mended: ${rootMessage(failure)}.`),
    ),
  )

const repositoriesAt = async (places: ReadonlyArray<string>): Promise<ReadonlySet<string>> => {
  const found = new Set<string>()
  for (const place of new Set(places)) {
    const real = await realpath(place).catch(() => undefined)
    const repository = real === undefined ? undefined : await repositoryAround(real)
    if (repository !== undefined) found.add(repository.commonDir)
  }
  return found
}

/** A registration names the worktree, and a worktree's name is unique, so no other repository can be taken for its own. */
const moveToFirstOf = async (repositories: ReadonlySet<string>, folder: LinkedFolder): Promise<void> => {
  for (const repository of repositories) {
    if ((await reattach(folder, repository)) === undefined) {
      return writeRecord(folder.folder, { ...folder.worktree, repository })
    }
  }
}

/**
 * Mends the links of all worktrees in a data folder. A repository that has moved is looked for around the data
 * folder, and at `places`, which are only read if one is missing. It takes nothing from a folder that is still linked.
 */
export const relinkWorktrees = (
  data: string,
  places: Effect.Effect<ReadonlyArray<string>, unknown>,
): Effect.Effect<void> =>
  relink(
    () => linkedFoldersIn(data),
    Effect.map(places, (folders) => [data, ...folders]),
  )

/** The same for one private folder. */
export const relinkWorktree = (root: string, places: ReadonlyArray<string>): Effect.Effect<void> =>
  relink(() => Promise.all([linkedFolderAt(root)]), Effect.succeed(places))
