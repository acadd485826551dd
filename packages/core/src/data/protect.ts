/** Keeps Heddle's own files out of a user's git repository, and away from other users. */
import { appendFile, chmod, mkdir, readdir, readFile, realpath, stat } from "node:fs/promises"
import { dirname, join, relative, resolve } from "node:path"
import * as Effect from "effect/Effect"
import { ABSENT, UNREADABLE, unless } from "../files/disk.ts"
import { rootMessage } from "../store/errors.ts"
import { repositoryAround } from "../workspace/git/ignore/repository.ts"
import { GitFailed } from "../workspace/git/process.ts"
import { gitIn } from "../workspace/worktrees/userGit.ts"

const HEADING = "# Heddle's own files."
const ITSELF = "/.gitignore"
const GIT_TIMEOUT_MS = 10_000

const linesOf = async (file: string): Promise<ReadonlyArray<string> | undefined> =>
  (await unless(ABSENT, readFile(file, "utf8")))?.split(/\r?\n/)

/** It only ever appends, so nothing that somebody else wrote there is lost. */
const addLines = async (file: string, wanted: ReadonlyArray<string>, mode?: number): Promise<void> => {
  const lines = (await linesOf(file)) ?? [""]
  const missing = wanted.filter((line) => !lines.includes(line))
  if (missing.length === 0) return
  const heading = lines.includes(HEADING) ? [] : [HEADING]
  await mkdir(dirname(file), { recursive: true })
  await appendFile(file, [...(lines.at(-1) === "" ? [] : [""]), ...heading, ...missing, ""].join("\n"), { mode })
}

/** A path as a pattern that matches nothing else. */
const literalPattern = (path: string): string => path.replace(/[\\*?[]/g, "\\$&")

/** Any `.gitignore` outranks the repository's exclude file, so a rule such as `!*.json` can undo what that says. */
const isOverruled = async (folder: string, patterns: ReadonlyArray<string>): Promise<boolean> => {
  const examples = patterns.map((pattern) => `.${pattern.replace(/\\(.)|[*?]/g, (_, escaped = "0") => escaped)}\0`)
  const git = gitIn(folder, AbortSignal.timeout(GIT_TIMEOUT_MS))
  const input = Buffer.from(examples.join(""))
  // Status 1 means that none is ignored. A git that is missing or refuses the repository will not touch them either.
  const ignored = await git(["check-ignore", "--no-index", "--stdin", "-z"], input).catch((error: unknown) =>
    error instanceof GitFailed && error.status === 1 ? undefined : input,
  )
  return ignored?.length !== input.length
}

/**
 * Makes git ignore the patterns, which begin with a slash and count from `folder`.
 *
 * They go into a `.gitignore` that ignores itself. If the user has one there, or the folder is a repository's root
 * and so is the place for one, they go into the repository's exclude file. Only where that is not enough are they
 * added to the user's file, since a commit would take them along and `git stash` would take them away.
 */
const keepOutOfGit = async (folder: string, patterns: ReadonlyArray<string>): Promise<void> => {
  const file = join(folder, ".gitignore")
  const lines = await linesOf(file)
  if (lines?.[0] === HEADING && lines.includes(ITSELF)) return addLines(file, patterns)

  const real = await realpath(folder)
  const repository = await repositoryAround(real)
  if (lines === undefined && repository?.top !== real) return addLines(file, [ITSELF, ...patterns], 0o600)
  if (repository !== undefined) {
    const prefix = repository.top === real ? "" : `/${literalPattern(relative(repository.top, real))}`
    const excluded = patterns.map((pattern) => prefix + pattern)
    await unless([...UNREADABLE, "EROFS"], addLines(join(repository.commonDir, "info", "exclude"), excluded))
    if (!(await isOverruled(real, patterns))) return
  }
  await addLines(file, patterns)
}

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
