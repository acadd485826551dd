import { appendFile, mkdir, readFile, realpath } from "node:fs/promises"
import { dirname, join, relative } from "node:path"
import { ABSENT, UNREADABLE, unless } from "../files/disk.ts"
import { GitFailed } from "../workspace/git/process.ts"
import { repositoryAround } from "../workspace/repositoryAround.ts"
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
export const literalPattern = (path: string): string => path.replace(/[\\*?[]/g, "\\$&")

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
export const keepOutOfGit = async (folder: string, patterns: ReadonlyArray<string>): Promise<void> => {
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
