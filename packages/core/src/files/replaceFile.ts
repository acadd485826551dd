import { hash } from "node:crypto"
import { open, rename, unlink } from "node:fs/promises"
import { basename, dirname } from "node:path"
import { ABSENT, unless } from "./disk.ts"
import { type BytePath, toBytes } from "./paths.ts"

/** A name beside a path. It is the same every time, so that whoever comes after a crash knows whose it is. */
export const besideOf = (path: BytePath, ending: "old" | "tmp"): BytePath =>
  `${dirname(path)}/.heddle-${hash("sha1", basename(path)).slice(0, 16)}.${ending}`

/** Writes one of Heddle's own files whole or not at all. The caller syncs its folder. */
export const replaceFile = async (
  path: BytePath,
  content: Buffer,
  { mode }: { readonly mode: number },
): Promise<void> => {
  const draft = toBytes(besideOf(path, "tmp"))
  await unless(ABSENT, unlink(draft))
  try {
    const file = await open(draft, "wx", mode)
    await file
      .writeFile(content)
      .then(() => file.sync())
      .finally(() => file.close())
    await rename(draft, toBytes(path))
  } catch (error) {
    await unless(ABSENT, unlink(draft))
    throw error
  }
}
