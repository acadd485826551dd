import { hash } from "node:crypto"
import { mkdir, readFile } from "node:fs/promises"
import { basename, dirname, join } from "node:path"
import * as Option from "effect/Option"
import * as Schema from "effect/Schema"
import { ABSENT, replaceFile, syncFolder, unless } from "../../files/disk.ts"
import { fromText } from "../../files/paths.ts"

const Worktree = Schema.Struct({
  /** The git directory that all the repository's worktrees share. */
  repository: Schema.String,
  branch: Schema.String,
  /** The commit that the branch started at. */
  base: Schema.String.pipe(Schema.pattern(/^[0-9a-f]+$/)),
  /** Where the agent works, from the top of the worktree. */
  subfolder: Schema.String,
})

/** What Heddle added to a repository. It is written first and removed last, so that a crash leaves no orphan. */
export type Worktree = typeof Worktree.Type

export const foldersIn = (data: string): string => join(data, "folders")

export const recordsIn = (data: string): string => join(data, "worktrees")

/** Named by a hash, since a thread id is the caller's text and must never become a path. */
export const privateFolder = (data: string, threadId: string): string =>
  join(foldersIn(data), hash("sha256", threadId).slice(0, 24))

export const recordFile = (root: string): string => join(recordsIn(dirname(dirname(root))), basename(root))

const decode = Schema.decodeUnknownOption(Schema.parseJson(Worktree))

export const readRecord = async (root: string): Promise<Worktree | undefined> =>
  Option.getOrUndefined(decode(await unless(ABSENT, readFile(recordFile(root), "utf8"))))

export const writeRecord = async (root: string, worktree: Worktree): Promise<void> => {
  const file = recordFile(root)
  await mkdir(dirname(file), { recursive: true, mode: 0o700 })
  await replaceFile(fromText(file), Buffer.from(JSON.stringify(worktree)), { mode: 0o600 })
  await syncFolder(fromText(dirname(file)))
}
