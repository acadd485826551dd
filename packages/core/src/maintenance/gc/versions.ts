import { readFile, readlink } from "node:fs/promises"
import { join } from "node:path"
import { inspect } from "../../files/disk.ts"
import { type BytePath, fromText, toBytes } from "../../files/paths.ts"
import { defaultLimits } from "../../workspace/git/limits.ts"
import { objectId } from "../../workspace/git/objects.ts"

/** One content at one path of a folder. The id is git's. */
export const versionOf = (path: BytePath, id: string): string => `${id} ${path}`

/** What the folder has at the path now, unless that is something which no snapshot could hold. */
export const presentVersion = async (folder: string, path: BytePath): Promise<string | undefined> => {
  const absolute = join(fromText(folder), path)
  const stats = await inspect(absolute)
  const isHeld = stats?.isSymbolicLink() || (stats?.isFile() && stats.size <= defaultLimits.maxFileBytes)
  if (!isHeld) return undefined
  const content = await (stats?.isFile() ? readFile(toBytes(absolute)) : readlink(toBytes(absolute), "buffer"))
  return versionOf(path, objectId("blob", content))
}
