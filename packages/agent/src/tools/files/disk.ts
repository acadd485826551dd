import { randomUUID } from "node:crypto"
import { constants } from "node:fs"
import { access, lstat, mkdir, open, rename, rm } from "node:fs/promises"
import { dirname, join } from "node:path"
import { failure } from "../tool.ts"
import type { Place } from "./paths.ts"

const MAX_FILE_MB = 8
export const MAX_FILE_BYTES = MAX_FILE_MB * 1024 * 1024

/** Git's own test: a zero byte near the start. */
export const isBinary = (bytes: Buffer): boolean => bytes.subarray(0, 8000).includes(0)

/** The first `limit` bytes of a regular file, and whether they are all of it. */
export const readStart = async ({ real, name }: Place, limit: number): Promise<{ bytes: Buffer; whole: boolean }> => {
  const stats = await lstat(real)
  if (stats.isDirectory()) throw failure(`${name || "."} is a folder. Use search to list its files.`)
  if (!stats.isFile()) throw failure(`${name} is not a regular file.`)
  // The flags hold even if a link or a pipe has taken the file's place since the check.
  const file = await open(real, constants.O_RDONLY | constants.O_NOFOLLOW | constants.O_NONBLOCK)
  try {
    const bytes = Buffer.alloc(Math.min(stats.size, limit))
    let filled = 0
    while (filled < bytes.length) {
      const { bytesRead } = await file.read(bytes, filled, bytes.length - filled, filled)
      if (bytesRead === 0) break
      filled += bytesRead
    }
    return { bytes: bytes.subarray(0, filled), whole: stats.size <= limit }
  } finally {
    await file.close()
  }
}

export const readWhole = async (place: Place): Promise<Buffer> => {
  const { bytes, whole } = await readStart(place, MAX_FILE_BYTES)
  if (!whole) throw failure(`${place.name} is larger than ${MAX_FILE_MB} MB. Use shell to work on a part of it.`)
  return bytes
}

/** Replaces the file in one step, so that a full disk or a crash never leaves half of it. */
export const writeWhole = async ({ real }: Place, text: string): Promise<void> => {
  const previous = await lstat(real).catch(() => null)
  // A rename would get past a file's being read-only.
  if (previous !== null) await access(real, constants.W_OK)
  await mkdir(dirname(real), { recursive: true })
  const draft = join(dirname(real), `.heddle-${randomUUID()}.tmp`)
  const file = await open(draft, "wx", previous?.mode)
  try {
    await file.writeFile(text)
    if (previous !== null) {
      // Only root may give a file away. For anyone else it becomes theirs, as with most editors.
      await file.chown(previous.uid, previous.gid).catch(() => undefined)
      await file.chmod(previous.mode)
    }
    await file.close()
    await rename(draft, real)
  } finally {
    await file.close()
    await rm(draft, { force: true })
  }
}
