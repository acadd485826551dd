import { ancestors, type BytePath, parentOf } from "../../files/paths.ts"
import type { FolderChange } from "./compare.ts"
import { type Details, readDetails, withDetails } from "./details.ts"
import { editTree, readFolder } from "./editTree.ts"
import { LooseObjects } from "./objects.ts"
import type { Store } from "./Store.ts"
import { type Edits, EXECUTABLE, inLayout, isFile, type Layout, usualPermissions } from "./tree.ts"

export interface Revision {
  /** Files come with their permissions. */
  readonly files?: Edits
  /** In order. Each is made only as far as it takes nothing away that the snapshot has got otherwise. */
  readonly folders?: ReadonlyArray<FolderChange>
  /** Gives the permissions of a folder that the files need and the snapshot lacks. */
  readonly newFolder?: (path: BytePath) => number | undefined
  /** Paths that no snapshot holds, and that keep their folders all the same. */
  readonly reserved?: ReadonlyArray<BytePath>
  readonly details?: Omit<Details, "layout">
}

/** A new snapshot, made from another without reading any folder. It is on disk when this returns. */
export const revise = async (store: Store, base: string, revision: Revision): Promise<string> => {
  const { files = new Map(), folders = [], details = {} } = revision
  if (files.size === 0 && folders.length === 0 && Object.keys(details).length === 0) return base
  await store.ensure()
  const objects = new LooseObjects(store.directory)
  const { layout, ...others } = await readDetails(objects, base)
  const tree = await editTree(objects, base, files)
  // A snapshot of format 1 gets none, since a layout claims to know every folder and mode.
  const revised = layout && (await revisedLayout(objects, tree, layout, revision))
  const snapshot = await withDetails(objects, tree, { ...others, ...details, layout: revised })
  await store.keep(objects)
  return snapshot
}

const revisedLayout = async (
  objects: LooseObjects,
  tree: string,
  layout: Layout,
  revision: Revision,
): Promise<Layout> => {
  const { files = new Map(), folders = [] } = revision
  const revised = await revisedFolders(objects, tree, layout.folders, revision)

  const permissions = new Map(layout.files)
  const note = (path: BytePath, entry: ReturnType<typeof inLayout>): void => {
    const mode = entry?.permissions
    if (mode === undefined || mode === usualPermissions(revised, path, entry?.mode === EXECUTABLE))
      permissions.delete(path)
    else permissions.set(path, mode)
  }
  // What is usual for a file follows its folder, so the files in a changed folder are noted again.
  for (const { path: folder } of folders) {
    if (!layout.folders.has(folder) || !revised.has(folder) || layout.folders.get(folder) === revised.get(folder))
      continue
    for (const [name, entry] of await readFolder(objects, tree, folder)) {
      if (isFile(entry)) note(`${folder}/${name}`, inLayout(layout, `${folder}/${name}`, entry))
    }
  }
  for (const [path, entry] of files) note(path, entry)
  return { folders: revised, files: permissions }
}

const revisedFolders = async (
  objects: LooseObjects,
  tree: string,
  before: Layout["folders"],
  { files = new Map(), folders: changes = [], newFolder, reserved = [] }: Revision,
): Promise<Layout["folders"]> => {
  const folders = new Map(before)
  const leaving = new Set<BytePath>()
  const coming = new Map<BytePath, number>()
  for (const { path, from, to } of changes) {
    if (to === undefined) {
      leaving.add(path)
      coming.delete(path)
    } else if (from === undefined) {
      if (leaving.delete(path) && folders.has(path)) folders.set(path, to)
      else if (!folders.has(path)) coming.set(path, to)
    } else if (coming.get(path) === from) coming.set(path, to)
    else if (folders.get(path) === from) folders.set(path, to)
  }

  const add = (path: BytePath): void => {
    if (path === "" || folders.has(path)) return
    folders.set(path, coming.get(path) ?? newFolder?.(path) ?? 0o777 & ~process.umask())
    add(parentOf(path))
  }
  const written = new Set<BytePath>()
  for (const [path, entry] of files) {
    if (entry === undefined) continue
    add(parentOf(path))
    if (folders.has(path)) written.add(path)
  }
  for (const path of written.size === 0 ? [] : folders.keys()) {
    if ([...ancestors(path), path].some((at) => written.has(at))) folders.delete(path)
  }
  for (const path of coming.keys())
    if (!folders.has(path) && (await hasRoomFor(objects, tree, path, folders))) add(path)

  if (leaving.size === 0) return folders
  const held = new Set(reserved.flatMap(ancestors))
  // Innermost first, so that a folder which stays keeps those around it.
  for (const path of [...folders.keys()].sort().reverse()) {
    if (leaving.has(path) && !held.has(path) && (await readFolder(objects, tree, path)).size === 0) folders.delete(path)
    else held.add(parentOf(path))
  }
  return folders
}

/** An empty folder gives way to a file, and to anything that was left out. */
const hasRoomFor = async (objects: LooseObjects, tree: string, path: BytePath, folders: Layout["folders"]) => {
  const outermost = [...ancestors(path), path].find((at) => !folders.has(at)) ?? path
  const parent = parentOf(outermost)
  const entry = (await readFolder(objects, tree, parent)).get(outermost.slice(parent === "" ? 0 : parent.length + 1))
  return entry === undefined
}
