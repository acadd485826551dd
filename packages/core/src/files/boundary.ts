import { existsSync, mkdirSync, readdirSync, readFileSync, realpathSync, writeFileSync } from "node:fs"
import { homedir } from "node:os"
import { basename, delimiter, dirname, join, relative, sep } from "node:path"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"

/*
 * Git and the agents look for their project by going up from the folder that they work in. From a private folder that
 * would lead to the project around the data folder, so the search is ended at `folders/`, the boundary:
 *
 * 1. Every program that Heddle starts has it in `GIT_CEILING_DIRECTORIES`, and git then finds no repository.
 * 2. Inside a project, it holds an empty, bare repository. Agents stop at its `.git`. So does a git that has lost the
 *    variable, and that then refuses whatever needs a work tree.
 * 3. A driver whose program looks beyond a `.git` asks `privateRootOf`, and switches off what it would find there.
 */

/** Those of the engines that are open in this process. */
const boundaries = new Set<{ readonly path: string }>()

/** A folder that does not exist yet gets the real path that it will have. */
export const realPathOf = (path: string): string => {
  try {
    return realpathSync.native(path)
  } catch {
    return path === dirname(path) ? path : join(realPathOf(dirname(path)), basename(path))
  }
}

/** Makes `folders` a boundary for the programs that start while the layer lives. */
export const boundaryAt = (folders: string): Layer.Layer<never> =>
  Layer.scopedDiscard(
    Effect.suspend(() => {
      const boundary = { path: realPathOf(folders) }
      boundaries.add(boundary)
      return Effect.addFinalizer(() => Effect.sync(() => boundaries.delete(boundary)))
    }),
  )

/** The variable that stops git at the boundaries, and at the ceilings that are `given`. */
export const gitCeilings = (given: string | undefined): { readonly GIT_CEILING_DIRECTORIES?: string } => {
  const ceilings = new Set([...[...boundaries].map(({ path }) => path), ...(given?.split(delimiter) ?? [])])
  return ceilings.size === 0 ? {} : { GIT_CEILING_DIRECTORIES: [...ceilings].join(delimiter) }
}

/** The real path of the private folder that `folder` is or lies in. Null for a folder of the user's. */
export const privateRootOf = (folder: string): string | null => {
  const inside = realPathOf(folder)
  const boundary = [...boundaries].findLast(({ path }) => inside.startsWith(path + sep))
  return boundary === undefined ? null : join(boundary.path, relative(boundary.path, inside).split(sep)[0] ?? "")
}

/** Nearest first. */
export const foldersAbove = (folder: string): ReadonlyArray<string> =>
  folder === dirname(folder) ? [] : [dirname(folder), ...foldersAbove(dirname(folder))]

const PROJECT_FILES = [".git", "AGENTS.md", "CLAUDE.md", "CONTEXT.md", "opencode.json", "opencode.jsonc"]
/** In the home folder these hold the user's global rules. */
const PROJECT_FOLDERS = [".agents", ".claude", ".codex", ".opencode"]

/** Codex's sandbox leaves empty folders with these names in the temporary folder. They hold no rule and no repository. */
const holdsAnything = (path: string): boolean => {
  if (!existsSync(path)) return false
  try {
    return readdirSync(path).length > 0
  } catch {
    return true
  }
}

const isProject = (folder: string): boolean =>
  [...PROJECT_FILES, ...(folder === homedir() ? [] : PROJECT_FOLDERS)].some((name) => holdsAnything(join(folder, name)))

/** Without a format version, git would not heed `bare`. */
const BARE_REPOSITORY = {
  config:
    "# Heddle keeps the folders beside this one out of the project around them.\n[core]\n\trepositoryformatversion = 0\n\tbare = true\n",
  HEAD: "ref: refs/heads/none\n",
}

/** The boundaries that were looked at in this turn of the event loop. Runs that start together share one look. */
const justSecured = new Set<string>()

/** Makes or mends the boundary's repository, if `folder` is private and needs it. Git passes over one with a part missing. */
export const secureBoundary = (folder: string): void => {
  if (justSecured.has(dirname(folder))) return
  const root = privateRootOf(folder)
  if (root === null || justSecured.has(dirname(root))) return
  const boundary = dirname(root)
  if (foldersAbove(boundary).some(isProject)) makeBareRepository(join(boundary, ".git"))
  justSecured.add(boundary)
  setImmediate(() => justSecured.delete(boundary))
}

const makeBareRepository = (gitDir: string): void => {
  for (const name of ["objects", "refs"]) mkdirSync(join(gitDir, name), { recursive: true, mode: 0o700 })
  for (const [name, text] of Object.entries(BARE_REPOSITORY)) {
    const file = join(gitDir, name)
    if (!existsSync(file) || readFileSync(file, "utf8") !== text) writeFileSync(file, text, { mode: 0o600 })
  }
}
