import { createHash } from "node:crypto"
import type { BigIntStats } from "node:fs"
import { open, realpath, stat } from "node:fs/promises"
import type { FolderIdentity } from "@heddle/contracts"
import * as Effect from "effect/Effect"
import { type ThreadState, worksInCopy } from "../domain/thread.ts"
import { fromText, toBytes } from "../files/paths.ts"
import { repositoryAt } from "./git/ignore/repository.ts"

/** Where the system gives no birth times, Node reports the time of the last change in their place. */
const hasBirthTime = async (stats: BigIntStats): Promise<boolean> => {
  if (stats.birthtimeNs !== stats.ctimeNs) return stats.birthtimeNs > 0
  const root = await stat("/", { bigint: true })
  return root.birthtimeNs !== root.ctimeNs
}

/**
 * What a folder keeps when it is renamed. The birth time tells it from a later one that got its number. The device
 * is left out, since that differs between machines and between starts.
 */
export const inodeOf = async (folder: string): Promise<string | undefined> => {
  const stats = await stat(folder, { bigint: true }).catch(() => undefined)
  if (!stats?.isDirectory()) return undefined
  const number = stats.ino.toString(36)
  return (await hasBirthTime(stats)) ? `${number}-${stats.birthtimeNs.toString(36)}` : number
}

/** Without a birth time, another folder may have been given the same number. */
export const isUnique = (inode: string): boolean => inode.includes("-")

/** Marks a reflog whose first entries have expired. */
const SHORTENED = "~"

/** A digest of the first entry in the reflog of the folder's own repository. A copy keeps it, and a clone has another. */
const repositoryOf = async (folder: string): Promise<string | undefined> => {
  const repository = await repositoryAt(fromText(folder))
  if (repository === undefined) return undefined
  const log = await open(toBytes(`${repository.gitDir}/logs/HEAD`))
  const { buffer, bytesRead } = await log.read(Buffer.alloc(512)).finally(() => log.close())
  const [first = ""] = buffer.toString("latin1", 0, bytesRead).split("\n")
  if (first === "") return undefined
  const digest = createHash("sha256").update(first).digest("base64url").slice(0, 12)
  return /^0+ /.test(first) ? digest : SHORTENED + digest
}

/** `unknown` if either folder has no reflog, or if the present one may have lost the entry since. */
export const compareRepositories = (then: FolderIdentity, now: FolderIdentity): "same" | "different" | "unknown" => {
  if (then.repository === undefined || now.repository === undefined) return "unknown"
  if (then.repository === now.repository) return "same"
  return now.repository.startsWith(SHORTENED) ? "unknown" : "different"
}

/** It writes nothing, there or anywhere. Undefined if there is no such folder. */
export const identify = (folder: string): Effect.Effect<FolderIdentity | undefined> =>
  Effect.promise(async () => {
    const [inode, realPath, repository] = await Promise.all([
      inodeOf(folder),
      realpath(folder).catch(() => folder),
      repositoryOf(folder).catch(() => undefined),
    ])
    if (inode === undefined) return undefined
    return { inode, ...(realPath !== folder && { realPath }), ...(repository !== undefined && { repository }) }
  })

/** What goes on record with work in the thread's folder. One of Heddle's own needs nothing: its name identifies it. */
export const identityOf = (thread: ThreadState): Effect.Effect<{ readonly folder?: FolderIdentity }> =>
  thread.settings.worktreePath === null || worksInCopy(thread)
    ? Effect.succeed({})
    : Effect.map(identify(thread.settings.worktreePath), (folder) => (folder === undefined ? {} : { folder }))
