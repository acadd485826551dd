import { randomBytes } from "node:crypto"
import { rm, stat, statfs, writeFile } from "node:fs/promises"
import { join } from "node:path"
import * as Effect from "effect/Effect"
import type * as Scope from "effect/Scope"

const RESERVE_BYTES = 128 * 1024

const freeBytes = async (folder: string): Promise<number> => {
  const { bavail, bsize } = await statfs(folder)
  return bavail * bsize
}

/**
 * Even to read, a start must write a little: SQLite's shared-memory file, and the server's address. So a start or a
 * stop on a disk with room sets some aside, and a start on a full one gives it up. If that fails, the write that
 * needed it tells.
 */
export const keepReserve = (data: string): Effect.Effect<void, never, Scope.Scope> => {
  const file = join(data, "reserve")
  const giveUp = Effect.tryPromise(async () => {
    if ((await freeBytes(data)) < RESERVE_BYTES) await rm(file, { force: true })
  }).pipe(Effect.ignore)
  const setAside = Effect.tryPromise(async () => {
    const held = await stat(file).catch(() => null)
    if (held?.size === RESERVE_BYTES || (await freeBytes(data)) < 4 * RESERVE_BYTES) return
    // Random, so that a file system which compresses sets the room aside too.
    await writeFile(file, randomBytes(RESERVE_BYTES), { mode: 0o600 })
  }).pipe(Effect.ignore)
  return Effect.acquireRelease(Effect.zipRight(giveUp, setAside), () => setAside)
}
