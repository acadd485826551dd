import { chmod, readdir, stat } from "node:fs/promises"
import { join, relative, resolve } from "node:path"
import * as Effect from "effect/Effect"
import { ABSENT, unless } from "../files/disk.ts"
import { rootMessage } from "../store/errors.ts"
import { keepOutOfGit, literalPattern } from "./gitignore.ts"

/*
 * What Heddle makes in a data or shared folder. The folder may be a user's, even a repository's root, so everything
 * is named here, and nothing else in it is touched. `config.json` is the user's.
 */

const FILES = [
  ...["heddle.db", "heddle.db-wal", "heddle.db-shm", "heddle.db-journal", "heddle.db-wal.lost", "heddle.location"],
  ...["lock", "gc.lock", "owner.pid", "reserve", "token", "server.json", "database.json"],
]

/** What a crash may leave. Each is private from the start. */
const DRAFTS = ["token.*.tmp", "server.json.*.tmp", ".heddle-*.tmp", "restore.partial/", "migrate.partial/"]

/** In these names a `?` stands for a hexadecimal digit. */
const hex = (...lengths: ReadonlyArray<number>): string => lengths.map((length) => "?".repeat(length)).join("-")

/** Each with the names of its entries. A `*` stands for any ending. */
const FOLDERS: Readonly<Record<string, ReadonlyArray<string>>> = {
  snapshots: ["HEAD", "objects", "refs", "info", "indexes", "ledgers", "runs"],
  folders: [hex(24), ".git"],
  worktrees: [`${hex(24)}*`, ".heddle-*"],
  homes: [hex(8, 4, 4, 4, 12)],
  indexes: ["id", `${hex(40)}*`],
}

const isAmong = (patterns: ReadonlyArray<string>): ((name: string) => boolean) => {
  const source = patterns.join("|").replaceAll(".", "\\.").replaceAll("?", "[0-9a-f]").replaceAll("*", ".*")
  const expression = new RegExp(`^(${source})$`)
  return (name) => expression.test(name)
}

/** A folder that also holds a user's files is theirs, and then only Heddle's entries in it count. */
const ownPartOf = async (root: string, folder: string, entries: ReadonlyArray<string>) => {
  const names = await unless(["ENOTDIR", "EACCES"], readdir(join(root, folder)).catch(noneIfMissing))
  const own = names?.filter(isAmong(entries)) ?? []
  if (own.length === names?.length) return { paths: [folder], patterns: [`${folder}/`] }
  return {
    paths: own.map((name) => join(folder, name)),
    patterns: entries.map((entry) => `${folder}/${entry}`),
  }
}

const noneIfMissing = (error: NodeJS.ErrnoException): Promise<Array<string>> =>
  error.code === "ENOENT" ? Promise.resolve([]) : Promise.reject(error)

const restrictToOwner = async (path: string): Promise<void> => {
  const stats = await unless(ABSENT, stat(path))
  if (stats !== undefined && (stats.mode & 0o077) !== 0) await unless(ABSENT, chmod(path, stats.mode & 0o7700))
}

/** A start must not fail over this, as it would on a full disk, or one that knows no modes. */
const orWarn = (consequence: string, work: () => Promise<unknown>): Effect.Effect<void> =>
  Effect.tryPromise(work).pipe(
    Effect.asVoid,
    Effect.catchAll((failure) => Effect.logWarning(`${consequence}: ${rootMessage(failure)}.`)),
  )

/** Hides Heddle's files in a data or shared folder from git, and those that are there already from other users. */
export const protectOwnFiles = (root: string): Effect.Effect<void> =>
  Effect.suspend(() => {
    const parts = Promise.all(Object.entries(FOLDERS).map(([folder, entries]) => ownPartOf(root, folder, entries)))
    const ignore = orWarn(`Git may commit or clean away Heddle's files in ${root}`, async () => {
      const patterns = [...FILES, ...DRAFTS, ...(await parts).flatMap((part) => part.patterns)]
      await keepOutOfGit(
        root,
        patterns.map((pattern) => `/${pattern}`),
      )
    })
    const restrict = orWarn(`Other users may be able to read Heddle's files in ${root}`, async () => {
      const paths = [...FILES, ...(await parts).flatMap((part) => part.paths)]
      await Promise.all(paths.map((path) => restrictToOwner(join(root, path))))
    })
    return Effect.zipRight(ignore, restrict)
  })

/** Hides more of Heddle's files from git, if their folder lies inside the data folder. `names` are patterns. */
export const protectFilesIn = (data: string, folder: string, names: ReadonlyArray<string>): Effect.Effect<void> => {
  if (!resolve(folder).startsWith(join(data, "/"))) return Effect.void
  const patterns = names.map((name) => `/${literalPattern(relative(data, folder))}/${name}`)
  return orWarn(`Git may commit or clean away Heddle's files in ${folder}`, () => keepOutOfGit(data, patterns))
}
