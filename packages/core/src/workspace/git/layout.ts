import { type BytePath, parentOf } from "../../files/paths.ts"
import { type Entry, EXECUTABLE, isFile } from "./tree.ts"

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
