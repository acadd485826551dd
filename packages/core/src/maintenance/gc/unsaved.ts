import { existsSync } from "node:fs"
import { join } from "node:path"
import { inspect } from "../../files/disk.ts"
import { ancestors, type BytePath, fromText, toText } from "../../files/paths.ts"
import { listNames } from "../../workspace/names.ts"
import { versionsNote } from "../../workspace/worktrees/notes.ts"
import { notProvided } from "../../workspace/worktrees/provided.ts"
import { readRecord } from "../../workspace/worktrees/record.ts"
import { lockOn } from "../../workspace/worktrees/registration.ts"
import { surveyOf } from "../../workspace/worktrees/survey.ts"
import { ignoredIn, uncommitted } from "./uncommitted.ts"
import { presentVersion } from "./versions.ts"

/**
 * What may go with a folder. Each takes in those before it: files that are also somewhere else or that a setup made,
 * then the uncommitted work of runs, then ignored files, and then what a person wrote.
 */
export type Expendable = "copies" | "runs" | "ignored" | "anything"

const named = (paths: ReadonlyArray<BytePath>): string =>
  listNames([...new Set(paths.map((path) => toText(path).replace(/(^|\/)\.git\/.*/s, "$1.git")))].sort())

const hasGitFile = async (root: string): Promise<boolean> =>
  (await inspect(fromText(join(root, ".git"))))?.isFile() === true

/** Sorts files, by path from the top, by who wrote them. Snapshots cover only the subfolder. */
const byAuthor = async (root: string, subfolder: string, paths: ReadonlyArray<BytePath>, signal: AbortSignal) => {
  const sorted = { person: [] as BytePath[], runs: [] as BytePath[], ignored: [] as BytePath[] }
  if (paths.length === 0) return sorted
  const folder = join(root, subfolder)
  const prefix = subfolder === "" ? "" : `${fromText(subfolder)}/`
  const marks = existsSync(folder) ? (await surveyOf(folder, [join(root, "../..")], signal)).marks : new Map()
  const noted = await versionsNote.read(root)
  const [copies, ofRuns] = [new Set(noted.copies), new Set(noted.ofRuns)]

  const authorOf = async (path: BytePath): Promise<keyof typeof sorted | undefined> => {
    if (!path.startsWith(prefix)) return "person"
    const inside = path.slice(prefix.length)
    if ([inside, ...ancestors(inside)].some((part) => marks.has(part))) return "ignored"
    const version = (await presentVersion(folder, inside)) ?? ""
    if (copies.has(version)) return undefined
    return ofRuns.has(version) ? "runs" : "person"
  }
  // One at a time, since each is read whole.
  for (const path of paths) {
    signal.throwIfAborted()
    const author = await authorOf(path)
    if (author !== undefined) sorted[author].push(path)
  }
  return sorted
}

/** Why removing a private folder would lose more than is expendable, or `undefined` if it would not. */
export const reasonToKeep = async (
  root: string,
  expendable: Expendable,
  signal: AbortSignal,
): Promise<string | undefined> => {
  const worktree = await readRecord(root)
  // A lock also speaks for a folder that is away.
  const lock = worktree && (await lockOn(root, worktree))
  if (lock !== undefined) {
    return `Its worktree is locked${lock === "" ? "" : `: ${JSON.stringify(lock)}`}. Run git worktree unlock to let it go.`
  }
  if (expendable === "anything" || !existsSync(root)) return undefined

  const linked = worktree !== undefined && (await hasGitFile(root))
  const { detached, paths, staged } = linked
    ? await uncommitted(root, worktree, signal)
    : { detached: false, paths: [""], staged: [] }
  if (detached) return "It has commits that are on no branch. Give them a branch, or discard the folder."
  if (staged.length > 0) {
    return `It has staged changes that its files no longer have: ${named(staged)}. Commit them, or discard the folder.`
  }

  const remedy = `${linked ? "Commit" : "Move"} them, or discard the folder.`
  const files = await byAuthor(root, worktree?.subfolder ?? "", await notProvided(root, paths, signal), signal)
  if (files.person.length > 0) return `It has changes that a person may have made: ${named(files.person)}. ${remedy}`
  if (expendable === "ignored") return undefined
  const ignored = linked ? await notProvided(root, await ignoredIn(root, signal), signal) : files.ignored
  if (ignored.length > 0) {
    return `It has ignored files, which no checkpoint holds: ${named(ignored)}. Move them, or run heddle gc --ignored.`
  }
  if (expendable === "runs" || files.runs.length === 0) return undefined
  return `It has uncommitted work of its runs, which heddle gc will remove: ${named(files.runs)}.`
}
