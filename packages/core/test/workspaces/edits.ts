import {
  chmodSync,
  existsSync,
  lstatSync,
  mkdirSync,
  readdirSync,
  readFileSync,
  rmSync,
  statSync,
  writeFileSync,
} from "node:fs"
import { dirname, join } from "node:path"
import { type Files, writeFiles } from "../engine/folder.ts"
import { shellIn, filesIn as wholeFilesIn } from "../rollback/project.ts"

/** Few paths, so that edits collide. `src` is a file at some times and a folder at others. */
export const PATHS = ["a.txt", "b.txt", "c d.txt", "src", "src/x.ts", "src/y.ts"]
export const IGNORED_PATHS = ["debug.log", "src/trace.log", "ignored/a.csv"]
/** Lines of one file, far enough apart to merge. Each counts as a file of its own. */
export const LINES = ["lines#0", "lines#4", "lines#8"]

export const START: Files = {
  ".gitignore": "*.log\nignored/\n",
  "a.txt": "person a",
  "src/x.ts": "person x",
  "ignored/keep": "",
  lines: "0\n1\n2\n3\n4\n5\n6\n7\n8\n",
}

export const isIgnored = (path: string): boolean => path.endsWith(".log") || /^ignored(\/|$)/.test(path)
export const isPersons = (content: string | null | undefined): content is string =>
  content?.startsWith("person") === true

export const filesIn = (folder: string): Files => {
  const { lines, ...files } = wholeFilesIn(folder)
  return { ...files, ...Object.fromEntries((lines?.split("\n") ?? []).map((line, at) => [`lines#${at}`, line])) }
}

/** The mode of every file and folder that is not ignored. */
export const modesIn = (folder: string): Readonly<Record<string, string>> =>
  Object.fromEntries(
    readdirSync(folder, { recursive: true, encoding: "utf8" })
      .filter((path) => !/^\.git(\/|$)/.test(path) && !isIgnored(path))
      .map((path) => [path, lstatSync(join(folder, path)).mode.toString(8)]),
  )

/** The paths where `before` holds a person's bytes that are nowhere in `after`. */
export const displaced = (before: Files, after: Files): ReadonlyArray<string> => {
  const held = new Set(Object.values(after))
  return Object.keys(before).filter((path) => isPersons(before[path]) && !held.has(before[path]))
}

/** Clears a path, and whatever is in the way to it. */
export const makeRoom = (folder: string, path: string): void => {
  const top = join(folder, path.split("/")[0] ?? path)
  if (path.includes("/") && statSync(top, { throwIfNoEntry: false })?.isFile()) rmSync(top)
  rmSync(join(folder, path), { recursive: true, force: true })
  mkdirSync(dirname(join(folder, path)), { recursive: true })
}

/** Writes or removes a path. Every other write replaces the file, as some editors do, and the rest go in place. */
export const put = (folder: string, path: string, content: string | null, inPlace: boolean): void => {
  const [name, line] = path.split("#")
  const file = join(folder, name)
  if (line !== undefined) {
    const lines = readFileSync(file, "utf8").split("\n")
    writeFileSync(file, lines.with(Number(line), content?.trimEnd() ?? line).join("\n"))
    return
  }
  const isFile = existsSync(file) && statSync(file).isFile()
  if (!inPlace || !isFile || content === null) makeRoom(folder, path)
  if (content !== null) writeFiles(folder, { [path]: content })
}

/** Makes a file or folder private, or open again. */
export const toggleMode = (folder: string, path: string): void => {
  const file = join(folder, path.split("#")[0])
  if (existsSync(file)) chmodSync(file, statSync(file).mode ^ (statSync(file).isDirectory() ? 0o055 : 0o044))
}

/** HEAD, the branches that no other worktree has, and the index. Empty outside a repository. */
export const gitStateIn = (folder: string): string =>
  existsSync(join(folder, ".git"))
    ? shellIn(
        folder,
        "git symbolic-ref HEAD; git rev-parse HEAD; git for-each-ref refs/heads/main 'refs/heads/side*'; git ls-files -s",
      )
    : ""
