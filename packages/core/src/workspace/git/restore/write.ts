import type { Stats } from "node:fs"
import { readdir, readFile, readlink, rmdir } from "node:fs/promises"
import { inspect, UNREADABLE, unless } from "../disk.ts"
import { type BytePath, toBytes } from "../paths.ts"
import { discardDraft, type Permissions, replaceFile, replaceLink } from "../replaceFile.ts"
import { EXECUTABLE, SYMLINK } from "../tree.ts"

/** Puts a file or link at an absolute path whose folder exists. */
export const write = async (path: BytePath, mode: number, content: Buffer): Promise<void> => {
  const existing = await inspect(path)
  // So that reversing a restore that hit a full disk needs no room for the files that it never reached.
  if (existing && (await holds(path, existing, mode, content))) return discardDraft(path)
  if (existing?.isDirectory()) await removeEmptyFolders(path)
  if (mode === SYMLINK) return replaceLink(path, content)
  return replaceFile(path, content, permissions(existing, mode === EXECUTABLE))
}

const isExecutable = (stats: Stats): boolean => (stats.mode & 0o100) !== 0

const holds = async (path: BytePath, stats: Stats, mode: number, content: Buffer): Promise<boolean> => {
  if (mode === SYMLINK) return stats.isSymbolicLink() && content.equals(await readlink(toBytes(path), "buffer"))
  if (!stats.isFile() || stats.size !== content.length || isExecutable(stats) !== (mode === EXECUTABLE)) return false
  return (await unless(UNREADABLE, readFile(toBytes(path))))?.equals(content) ?? false
}

/** A snapshot knows only the executable bit. The rest comes from the file that is replaced. */
const permissions = (existing: Stats | undefined, executable: boolean): Permissions => {
  if (!existing?.isFile()) return { mode: executable ? 0o777 : 0o666 }
  const mode = existing.mode & 0o7777
  if (isExecutable(existing) === executable) return { mode, owner: existing }
  return { mode: executable ? mode | 0o100 | ((mode & 0o044) >> 2) : mode & ~0o111, owner: existing }
}

/** Fails on a folder that still holds a file, since that file is not the step's to remove. */
const removeEmptyFolders = async (path: BytePath): Promise<void> => {
  for (const entry of await readdir(toBytes(path), { encoding: "buffer", withFileTypes: true })) {
    if (entry.isDirectory()) await removeEmptyFolders(`${path}/${entry.name.toString("latin1")}`)
  }
  await rmdir(toBytes(path))
}
