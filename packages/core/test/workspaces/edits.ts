import { execFileSync } from "node:child_process"
import { rmSync, statSync } from "node:fs"
import { join } from "node:path"
import { type Files, readFiles, writeFiles } from "../engine/folder.ts"

/** Few paths, so that edits collide. `src` is a file at some times and a folder at others. */
export const PATHS = ["a.txt", "b.txt", "c d.txt", "src", "src/x.ts", "src/y.ts"]
export const IGNORED_PATHS = ["debug.log", "src/trace.log"]

export const isIgnored = (path: string): boolean => path.endsWith(".log")
export const isPersons = (content: string | null | undefined): content is string =>
  content?.startsWith("person") === true

export const only = (files: Files, keep: (path: string) => boolean): Files =>
  Object.fromEntries(Object.entries(files).filter(([path]) => keep(path)))

export const filesIn = (folder: string): Files => only(readFiles(folder), (path) => !/^\.git(\/|$)/.test(path))

/** The paths where `before` holds a person's bytes and `after` does not hold the same. */
export const displaced = (before: Files, after: Files): ReadonlyArray<string> =>
  Object.keys(before).filter((path) => isPersons(before[path]) && after[path] !== before[path])

/** Writes or removes a path, whatever is in its way. */
export const put = (folder: string, path: string, content: string | null): void => {
  const top = join(folder, path.split("/")[0] ?? path)
  if (path.includes("/") && statSync(top, { throwIfNoEntry: false })?.isFile()) rmSync(top)
  rmSync(join(folder, path), { recursive: true, force: true })
  if (content !== null) writeFiles(folder, { [path]: content })
}

export const commitAll = (folder: string): void => {
  const git = (...words: ReadonlyArray<string>) =>
    execFileSync("git", ["-c", "user.name=Test", "-c", "user.email=test@example.com", ...words], {
      cwd: folder,
      env: { PATH: process.env.PATH, GIT_CONFIG_NOSYSTEM: "1" },
      stdio: "pipe",
    })
  git("init")
  git("add", ".")
  git("commit", "-m", "Start")
}
