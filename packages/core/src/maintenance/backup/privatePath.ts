import { existsSync } from "node:fs"
import { join } from "node:path"

const PRIVATE = /^.*\/(folders\/[0-9a-f]{24})(\/.*)?$/s

/**
 * A path in a private folder as it reads from a data folder, if `root` has that folder. It goes by the
 * folder's name, since the log may know the data folder by any path that it has had.
 */
export const privatePathIn = (root: string, path: string): string | undefined => {
  const [, top, rest = ""] = PRIVATE.exec(path) ?? []
  if (top === undefined || !existsSync(join(root, top))) return undefined
  const inside = join(top, rest)
  return inside === top || inside.startsWith(`${top}/`) ? inside : undefined
}
