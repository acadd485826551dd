import { resolve } from "node:path"
import { type BytePath, fromText, joinRecords, splitRecords } from "../../../files/paths.ts"
import { SnapshotError } from "../../Snapshots.ts"
import type { Git } from "../../worktrees/userGit.ts"
import { type Checkout, repositoryAt } from "../ignore/repository.ts"
import type { Store } from "../Store.ts"
import { unpack } from "./packs.ts"
import { BRANCH, gitOf, type IndexEdit, type Position, readRefs, sameHead, tipOf } from "./state.ts"

export interface ResetSide extends Position {
  /** The entries of the index that differ between the sides. */
  readonly index: ReadonlyArray<IndexEdit>
}

/** A move of a user's repository. It is part of a restore's target, so it is reverted as the files are. */
export interface GitReset {
  /** The way from the restored folder to the top of its work tree. */
  readonly top: BytePath
  readonly from: ResetSide
  readonly to: ResetSide
  /** Those that may hold commits which git has pruned. */
  readonly packs: ReadonlyArray<string>
  /** For git's log of the refs, if it is not a rollback. */
  readonly cause?: string
}

/** An index that is there already is not written, so that a reset which could not take its lock can be reverted. */
const moveIndex = async (git: Git, wanted: ReadonlyArray<IndexEdit>): Promise<void> => {
  if (wanted.length === 0) return
  // Each is "<mode> <id> <stage>\t<path>".
  const records = splitRecords(await git(["ls-files", "--stage", "-z"]))
  const present = new Map(
    records.map((record) => [record.slice(record.indexOf("\t") + 1), record.slice(0, record.indexOf("\t") - 2)]),
  )
  const removals = wanted.flatMap(([path, entry]) => {
    const id = entry === null ? present.get(path)?.split(" ")[1] : undefined
    return id === undefined ? [] : `0 ${id}\t${path}`
  })
  const entries = wanted.flatMap(([path, entry]) =>
    entry === null || entry === present.get(path) ? [] : `${entry}\t${path}`,
  )
  if (removals.length + entries.length === 0) return
  await git(["update-index", "-z", "--index-info"], joinRecords([...removals, ...entries]))
}

/** It can be repeated after stopping anywhere. If a ref is at neither side, it changes nothing and gives its name. */
const move = async (
  store: Store,
  reset: GitReset,
  folder: string,
  signal: AbortSignal,
): Promise<string | undefined> => {
  const { from, to, cause = "rollback" } = reset
  const message = ["-m", `heddle: ${cause}`]
  const top = resolve(fromText(folder), reset.top)
  const found = await repositoryAt(top)
  if (found === undefined) throw new SnapshotError({ message: `The repository of ${folder} has gone. Move it back.` })
  const repository: Checkout = { ...found, top }
  const git = gitOf(repository, signal, {
    GIT_CONFIG_COUNT: "1",
    GIT_CONFIG_KEY_0: "core.fsync",
    GIT_CONFIG_VALUE_0: "all",
  })
  await unpack(store, git, reset.packs, signal)

  const now = await readRefs(git)
  const isOn = (side: Position) => (side.branch === null ? sameHead(now, side) : now.branch === side.branch)
  if (!isOn(from) && !isOn(to)) return "HEAD"
  const starts = new Map(from.tips)
  const [moved] = to.tips.find(([name, commit]) => ![commit, starts.get(name)].includes(tipOf(now, name))) ?? []
  if (moved !== undefined) return `The branch ${JSON.stringify(moved)}`
  const updates = to.tips.flatMap(([name, commit]) => {
    const tip = tipOf(now, name)
    if (tip === commit) return []
    // With the old value, git refuses if the branch has moved since it was read.
    if (tip === null) return `create ${BRANCH}${name} ${commit}\n`
    return commit === null ? `delete ${BRANCH}${name} ${tip}\n` : `update ${BRANCH}${name} ${commit} ${tip}\n`
  })

  await moveIndex(git, to.index)
  if (updates.length > 0) await git(["update-ref", ...message, "--stdin"], Buffer.from(updates.join("")))
  if (isOn(to)) return undefined
  if (to.branch !== null) await git(["symbolic-ref", ...message, "HEAD", `${BRANCH}${to.branch}`])
  else if (to.commit !== null) await git(["update-ref", ...message, "--no-deref", "HEAD", to.commit])
  return undefined
}

export const carryOutReset = async (
  store: Store,
  reset: GitReset,
  folder: string,
  signal: AbortSignal,
): Promise<void> => {
  const moved = await move(store, reset, folder, signal)
  if (moved === undefined) return
  throw new SnapshotError({ message: `${moved} was moved by something else during the restore. Try again.` })
}

/** A repository in which somebody has committed or switched since is theirs, and stays as it is. */
export const revertReset = async (
  store: Store,
  { from, to, ...reset }: GitReset,
  folder: string,
  signal: AbortSignal,
): Promise<void> => {
  await move(store, { ...reset, from: to, to: from }, folder, signal)
}
