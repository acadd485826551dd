import { resolve } from "node:path"
import { SnapshotError } from "../../Snapshots.ts"
import type { Git } from "../../worktrees/userGit.ts"
import { type Checkout, repositoryAt } from "../ignore/repository.ts"
import { type BytePath, fromText, joinRecords, splitRecords } from "../paths.ts"
import type { Store } from "../Store.ts"
import { type Position, sameHead, tipOf } from "./moves.ts"
import { unpack } from "./packs.ts"
import { BRANCH, gitOf, type IndexEdit, readRefs } from "./state.ts"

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

export const reversed = ({ from, to, ...reset }: GitReset): GitReset => ({ ...reset, from: to, to: from })

const movedMeanwhile = (what: string): SnapshotError =>
  new SnapshotError({ message: `${what} was moved by something else during the restore. Try again.` })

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

/** It can be repeated, or reversed, after stopping anywhere. What is at neither side is somebody's work, and fails it. */
export const carryOutReset = async (
  store: Store,
  reset: GitReset,
  folder: string,
  signal: AbortSignal,
): Promise<void> => {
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
  if (!isOn(from) && !isOn(to)) throw movedMeanwhile("HEAD")
  const starts = new Map(from.tips)
  const updates = to.tips.flatMap(([name, commit]) => {
    const tip = tipOf(now, name)
    if (tip === commit) return []
    if (tip !== starts.get(name)) throw movedMeanwhile(`The branch ${JSON.stringify(name)}`)
    // With the old value, git refuses if the branch has moved since it was read.
    if (tip === null) return `create ${BRANCH}${name} ${commit}\n`
    return commit === null ? `delete ${BRANCH}${name} ${tip}\n` : `update ${BRANCH}${name} ${commit} ${tip}\n`
  })

  await moveIndex(git, to.index)
  if (updates.length > 0) await git(["update-ref", ...message, "--stdin"], Buffer.from(updates.join("")))
  if (isOn(to)) return
  if (to.branch !== null) await git(["symbolic-ref", ...message, "HEAD", `${BRANCH}${to.branch}`])
  else if (to.commit !== null) await git(["update-ref", ...message, "--no-deref", "HEAD", to.commit])
}
