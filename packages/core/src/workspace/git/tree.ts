/** The entries of a snapshot's tree: their kinds, and their permissions. */
import { type BytePath, parentOf } from "../../files/paths.ts"

/** What a snapshot holds at a path: git's mode and object id. */
export interface Entry {
  readonly mode: number
  readonly id: string
  /** A file's whole mode, such as 0o600. Git's trees lack it, so only entries from `compare` have it. */
  readonly permissions?: number | undefined
}

export const EMPTY_TREE = "4b825dc642cb6eb9a060e54bf8d69288fbee4904"

export const REGULAR = 0o100644
export const EXECUTABLE = 0o100755
export const SYMLINK = 0o120000
export const FOLDER = 0o40000
const GITLINK = 0o160000

/**
 * A snapshot also names what was there but was left out (ignored, oversized, unreadable), or else a file
 * that stopped being ignored could not be told from a new one. The marks are gitlinks: the one kind of
 * entry that needs no object, and that is otherwise unused, as submodules are captured as files.
 */
export const LEFT_OUT_FILE: Entry = { mode: GITLINK, id: "1".repeat(40) }
export const LEFT_OUT_FOLDER: Entry = { mode: GITLINK, id: "2".repeat(40) }

export const isMark = (entry: Entry | undefined): boolean => entry?.mode === GITLINK

export const isFile = (entry: Entry | undefined): boolean => entry?.mode === REGULAR || entry?.mode === EXECUTABLE

/** The folder at the top of a snapshot that holds its details. No captured file can have this name. */
export const DETAILS: BytePath = ".git"

/** Whether content and executable bit agree. Other permissions do not count. */
export const same = (a: Entry | undefined, b: Entry | undefined): boolean => a?.mode === b?.mode && a?.id === b?.id

export const identical = (a: Entry | undefined, b: Entry | undefined): boolean =>
  same(a, b) && a?.permissions === b?.permissions

/** The entries to put at paths, with `undefined` to remove one. */
export type Edits = ReadonlyMap<BytePath, Entry | undefined>

export const isObjectId = (text: string): boolean => /^[0-9a-f]{40}$/.test(text)

/** What git's trees lack: which folders there are, empty ones too, and the permissions of folders and files. */
export interface Layout {
  readonly folders: ReadonlyMap<BytePath, number>
  /** Only the files that differ from `usualPermissions`, so that this stays short under any umask. */
  readonly files: ReadonlyMap<BytePath, number>
}

export const noLayout: Layout = { folders: new Map(), files: new Map() }

export const PERMISSION_BITS = 0o7777

/** A file is usually as open as its folder. */
export const usualPermissions = (folders: Layout["folders"], path: BytePath, executable: boolean): number =>
  (folders.get(parentOf(path)) ?? 0o755) & (executable ? 0o777 : 0o666)

/** The entry with its permissions. A snapshot of format 1 has no layout, and a link has no permissions. */
export const inLayout = (layout: Layout | undefined, path: BytePath, entry: Entry | undefined): Entry | undefined => {
  if (layout === undefined || entry === undefined || !isFile(entry)) return entry
  const permissions = layout.files.get(path) ?? usualPermissions(layout.folders, path, entry.mode === EXECUTABLE)
  return { mode: entry.mode, id: entry.id, permissions }
}

/** The entry with these permissions, as far as they agree with its executable bit. Unknown ones follow the umask. */
export const withPermissions = (entry: Entry, permissions = 0o666 & ~process.umask()): Entry => {
  if (!isFile(entry)) return { mode: entry.mode, id: entry.id }
  const executable = entry.mode === EXECUTABLE
  if (((permissions & 0o100) !== 0) === executable) return { ...entry, permissions }
  const adjusted = executable ? permissions | 0o100 | ((permissions & 0o044) >> 2) : permissions & ~0o111
  return { ...entry, permissions: adjusted }
}
