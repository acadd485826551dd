/**
 * An index vouches for the objects that it lists, and gc cannot reach those in a runner's own folder. So they have an
 * id, and count only while an empty file of that name lies among the store's indexes, all of which gc removes first.
 */
import { randomUUID } from "node:crypto"
import { existsSync, readFileSync } from "node:fs"
import { mkdir, rm, writeFile } from "node:fs/promises"
import { dirname, join } from "node:path"
import { syncFolder } from "../../files/disk.ts"
import { fromText } from "../../files/paths.ts"

const ID = /^[0-9a-f-]{36}$/

export const areCurrent = (own: string, inStore: string): boolean => {
  const idFile = join(own, "id")
  const id = existsSync(idFile) ? readFileSync(idFile, "utf8") : ""
  return ID.test(id) && existsSync(join(inStore, id))
}

export const beginAnew = async (own: string, inStore: string): Promise<void> => {
  const id = randomUUID()
  await rm(own, { recursive: true, force: true })
  await syncFolder(fromText(dirname(own)))
  await mkdir(own, { recursive: true, mode: 0o700 })
  await writeFile(join(inStore, id), "")
  await writeFile(join(own, "id"), id)
}
