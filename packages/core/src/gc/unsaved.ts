import { mkdir, mkdtemp, rm, writeFile } from "node:fs/promises"
import { tmpdir } from "node:os"
import { join } from "node:path"
import { Capturer } from "../workspace/git/capture/Capturer.ts"
import { diffWithMarks, entriesOf } from "../workspace/git/diff.ts"
import { inspect } from "../workspace/git/disk.ts"
import { defaultLimits } from "../workspace/git/limits.ts"
import { fromText, toText } from "../workspace/git/paths.ts"
import { Store } from "../workspace/git/Store.ts"
import { EMPTY_TREE, isMark } from "../workspace/git/tree.ts"
import { listNames } from "../workspace/names.ts"
import { SnapshotError } from "../workspace/Snapshots.ts"
import type { Worktree } from "../workspace/worktrees/record.ts"
import { lockOn } from "../workspace/worktrees/registration.ts"
import { ignoredIn, uncommitted } from "./uncommitted.ts"

const NO_CHECKPOINT = "It has changes that no checkpoint holds"

interface Candidate {
  readonly root: string
  /** The real path of the part that checkpoints cover. */
  readonly folder: string
  readonly worktree: Worktree | undefined
  readonly checkpoints: ReadonlyArray<string>
}

const hasGitFile = async (root: string): Promise<boolean> =>
  (await inspect(fromText(join(root, ".git"))))?.isFile() === true

/** Why removing a private folder would lose work, or `undefined` if it would not. It passes over ignored files. */
export const unsavedWork = async (
  store: Store,
  { root, folder, worktree, checkpoints }: Candidate,
  signal: AbortSignal,
): Promise<string | undefined> => {
  // A lock also speaks for a folder that is away.
  const lock = worktree && (await lockOn(root, worktree))
  if (lock !== undefined) {
    return `Its worktree is locked${lock === "" ? "" : `: ${JSON.stringify(lock)}`}. Run git worktree unlock to let it go.`
  }
  if ((await inspect(fromText(root))) === undefined) return undefined
  const linked = worktree !== undefined && (await hasGitFile(root))
  const { detached, paths, staged } = linked
    ? await uncommitted(root, worktree, signal)
    : { detached: false, paths: undefined, staged: [] }
  if (detached) return "It has commits that are on no branch. Give them a branch, or delete the folder."
  if (staged.length > 0) {
    return `It has staged changes that no checkpoint holds: ${listNames(staged)}. Commit them, or delete the folder.`
  }
  if (paths?.length === 0) return undefined

  const subfolder = worktree?.subfolder ?? ""
  const outside = (paths ?? []).filter((path) => subfolder !== "" && !path.startsWith(`${subfolder}/`))
  if (outside.length > 0) return `${NO_CHECKPOINT}: ${listNames(outside)}. Commit them, or delete the folder.`

  return withScratchStore(store, async (scratch) => {
    const { snapshot, survey } = await new Capturer(scratch, [], defaultLimits).capture(folder, signal)
    const repositories = survey.reserved.filter((path) => !(linked && subfolder === "" && path === ".git"))
    const entries = await entriesOf(scratch, snapshot, signal)
    const oversizedOrUnreadable = [...survey.files].filter((path) => isMark(entries.get(path)))
    const unheld = [...oversizedOrUnreadable, ...repositories].map(toText)
    if (unheld.length > 0) return `No checkpoint can hold ${listNames(unheld)}. Move that away, or delete the folder.`
    if (checkpoints.includes(snapshot)) return undefined
    for (const other of [EMPTY_TREE, ...checkpoints])
      if (await sameFiles(scratch, snapshot, other, signal)) return undefined
    return `${NO_CHECKPOINT}. ${linked ? "Commit" : "Move"} them, or delete the folder.`
  })
}

/** Why the folder's ignored files keep it. No checkpoint holds them, and a `.env` may be somebody's only copy. */
export const ignoredWork = async (
  store: Store,
  { root, folder, worktree }: Candidate,
  signal: AbortSignal,
): Promise<string | undefined> => {
  if ((await inspect(fromText(root))) === undefined) return undefined
  const paths =
    worktree !== undefined && (await hasGitFile(root))
      ? await ignoredIn(root, signal)
      : await withScratchStore(store, async (scratch) => {
          const { snapshot } = await new Capturer(scratch, [], defaultLimits).capture(folder, signal)
          const entries = await entriesOf(scratch, snapshot, signal)
          return [...entries].filter(([, entry]) => isMark(entry)).map(([path]) => toText(path))
        })
  if (paths.length === 0) return undefined
  return `It has ignored files, which no checkpoint holds: ${listNames(paths)}. Move them, or run heddle gc --ignored.`
}

/** Two ids also differ by which ignored files were there. A snapshot that was freed equals nothing. */
const sameFiles = (store: Store, from: string, to: string, signal: AbortSignal): Promise<boolean> =>
  diffWithMarks(store, { from, to }, signal).then(
    (changes) => changes.every((change) => [change.from, change.to].every((entry) => !entry || isMark(entry))),
    (error: unknown) => (error instanceof SnapshotError ? false : Promise.reject(error)),
  )

/** A store that reads the real one's objects and adds none to it, so that looking leaves no garbage. */
const withScratchStore = async <A>(store: Store, work: (scratch: Store) => Promise<A>): Promise<A> => {
  const directory = await mkdtemp(join(tmpdir(), "heddle-gc-"))
  try {
    await mkdir(join(directory, "objects/info"), { recursive: true })
    await writeFile(join(directory, "objects/info/alternates"), `${join(store.directory, "objects")}\n`)
    return await work(new Store(directory))
  } finally {
    await rm(directory, { recursive: true, force: true })
  }
}
