import { createHash } from "node:crypto"
import { open, rename, symlink, unlink } from "node:fs/promises"
import { basename, dirname } from "node:path"
import { ABSENT, unless } from "./disk.ts"
import { type BytePath, toBytes } from "./paths.ts"

export interface Permissions {
  readonly mode: number
  /** Given when a file is being replaced. Then `mode` is exact, and otherwise the umask applies. */
  readonly owner?: { readonly uid: number; readonly gid: number }
}

/** The same for a path every time, so that whoever comes after a crash can clear it away. */
const draftOf = (path: BytePath): Buffer =>
  toBytes(`${dirname(path)}/.heddle-${createHash("sha1").update(basename(path)).digest("hex").slice(0, 16)}.tmp`)

export const discardDraft = (path: BytePath): Promise<void> => unless(ABSENT, unlink(draftOf(path)))

/** A rename is atomic, and replaces a link instead of writing through it. */
const replace = async (path: BytePath, create: (draft: Buffer) => Promise<void>): Promise<void> => {
  await discardDraft(path)
  try {
    await create(draftOf(path))
    await rename(draftOf(path), toBytes(path))
  } catch (error) {
    await discardDraft(path)
    throw error
  }
}

export const replaceFile = (path: BytePath, content: Buffer, { mode, owner }: Permissions): Promise<void> =>
  replace(path, async (draft) => {
    const file = await open(draft, "wx", mode)
    try {
      await file.writeFile(content)
      if (owner !== undefined) {
        // Only root may give a file away.
        await unless(["EPERM", "EINVAL", "ENOTSUP"], file.chown(owner.uid, owner.gid))
        await file.chmod(mode)
      }
      await file.sync()
    } finally {
      await file.close()
    }
  })

export const replaceLink = (path: BytePath, target: Buffer): Promise<void> =>
  replace(path, (draft) => symlink(target, draft))
