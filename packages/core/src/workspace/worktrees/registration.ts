import { readdir, readFile, realpath } from "node:fs/promises"
import { basename, dirname, join, resolve } from "node:path"
import { ABSENT, unless } from "../../files/disk.ts"
import { fromText, toText } from "../../files/paths.ts"
import { repositoryAt } from "../git/ignore/repository.ts"
import type { Worktree } from "./record.ts"

/** The repository's folders that name `root` as their worktree, which need not exist. */
export const registrationsOf = async (root: string, { repository }: Worktree): Promise<ReadonlyArray<string>> => {
  const parent = (await unless(ABSENT, realpath(dirname(root)))) ?? dirname(root)
  const registrations = join(repository, "worktrees")
  const found = []
  for (const name of (await unless(ABSENT, readdir(registrations))) ?? []) {
    const registration = join(registrations, name)
    const target = await unless(ABSENT, readFile(join(registration, "gitdir"), "utf8"))
    if (target !== undefined && resolve(registration, target.trimEnd()) === join(parent, basename(root), ".git")) {
      found.push(registration)
    }
  }
  return found
}

/** The reason given to `git worktree lock`, which may be empty, or `undefined` if nobody has locked it. */
export const lockOn = async (root: string, worktree: Worktree): Promise<string | undefined> => {
  // Once the data folder has moved, only the worktree knows its registration.
  const own = await repositoryAt(fromText(root))
  for (const registration of [...(await registrationsOf(root, worktree)), ...(own ? [toText(own.gitDir)] : [])]) {
    const reason = (await unless(ABSENT, readFile(join(registration, "locked"), "utf8")))?.trim()
    // Git locks a worktree while adding it, and a crash leaves that lock behind.
    if (reason !== undefined && reason !== "initializing") return reason
  }
  return undefined
}
