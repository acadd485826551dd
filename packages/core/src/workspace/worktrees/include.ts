import { constants, type Stats } from "node:fs"
import { chmod, copyFile, mkdir, readdir, realpath } from "node:fs/promises"
import { join } from "node:path"
import { ABSENT, inBatches, inspect, UNREADABLE, unless } from "../../files/disk.ts"
import { ancestors, type BytePath, fromText, toBytes } from "../../files/paths.ts"
import { readIfAny } from "../git/ignore/repository.ts"
import { ignores, noRules, parsePatterns, withFile } from "../git/ignore/rules.ts"
import { noteProvided, stampFiles } from "./provided.ts"
import { surveyOf } from "./survey.ts"

/** The ignored files under `top` that its `.worktreeinclude` names. No link, `.git` or data folder is entered. */
const includedFiles = async (top: string, dataFolders: ReadonlyArray<string>, signal: AbortSignal) => {
  const base = fromText(top)
  const content = await readIfAny(join(base, ".worktreeinclude"))
  if (content === undefined) return []
  const rules = withFile(noRules, base, { patterns: parsePatterns(content.toString("latin1"), false), digest: "" })
  // As in a .gitignore, what matches a folder matches all that is in it.
  const matches = (path: BytePath, isFolder: boolean) =>
    ignores(rules, join(base, path), isFolder) ||
    ancestors(path).some((folder) => ignores(rules, join(base, folder), true))

  const excluded = await Promise.all(dataFolders.map(async (data) => fromText(await realpath(data))))
  const queue = [...(await surveyOf(top, dataFolders, signal)).marks.keys()]
  const files: Array<BytePath> = []
  await inBatches(queue, signal, async (path) => {
    const absolute = join(base, path)
    const stats = await inspect(absolute)
    if (stats?.isFile() && matches(path, false)) files.push(path)
    if (!stats?.isDirectory() || excluded.includes(absolute)) return
    const listing = readdir(toBytes(absolute), { encoding: "buffer", withFileTypes: true })
    for (const entry of (await unless(matches(path, true) ? ABSENT : [...ABSENT, ...UNREADABLE], listing)) ?? []) {
      const name = entry.name.toString("latin1")
      if (name !== ".git" && (entry.isDirectory() || matches(join(path, name), false))) queue.push(join(path, name))
    }
  })
  return files.sort()
}

/** The owner must be able to fill the folder, and later to remove it. */
const folderMode = (original: Stats | undefined): number => ((original?.mode ?? 0) & 0o777) | 0o700

/** False if something is at the path already, or stands in its way. */
const copyIfFree = async (from: BytePath, to: BytePath, path: BytePath): Promise<boolean> => {
  for (const folder of ancestors(path)) {
    const present = await inspect(join(to, folder))
    if (present?.isDirectory() === false) return false
    if (present !== undefined) continue
    await mkdir(toBytes(join(to, folder)), 0o700)
    await chmod(toBytes(join(to, folder)), folderMode(await inspect(join(from, folder))))
  }
  if ((await inspect(join(to, path))) !== undefined) return false
  const flags = constants.COPYFILE_EXCL | constants.COPYFILE_FICLONE
  await copyFile(toBytes(join(from, path)), toBytes(join(to, path)), flags)
  return true
}

/** Copies what the `.worktreeinclude` at `top` names into a private folder, with its modes. Gives how many files. */
export const copyIncluded = async (
  top: string,
  root: string,
  dataFolders: ReadonlyArray<string>,
  signal: AbortSignal,
): Promise<number> => {
  const copied: Array<BytePath> = []
  for (const path of await includedFiles(top, dataFolders, signal)) {
    signal.throwIfAborted()
    if (await copyIfFree(fromText(top), fromText(root), path)) copied.push(path)
  }
  if (copied.length > 0) await noteProvided(root, new Map(), await stampFiles(root, copied, signal))
  return copied.length
}
