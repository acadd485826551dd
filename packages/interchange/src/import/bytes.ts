/** The bytes of a session file. Codex compresses a rollout with zstd once it has lain idle for a week. */
import { randomUUID } from "node:crypto"
import { createReadStream } from "node:fs"
import { type FileHandle, open, rm } from "node:fs/promises"
import { tmpdir } from "node:os"
import { join } from "node:path"
import { Decompress } from "fzstd"

const ZSTD_MAGIC = "28b52ffd"
/** A few compressed bytes can stand for many, so they are unpacked a little at a time. */
const PACKED_CHUNK_BYTES = 4096

export class CannotUnpack extends Error {}

const headOf = async (path: string, length: number): Promise<Buffer> => {
  const file = await open(path, "r")
  const { buffer, bytesRead } = await file.read(Buffer.alloc(length), 0, length, 0).finally(() => file.close())
  return buffer.subarray(0, bytesRead)
}

export const isPacked = async (path: string): Promise<boolean> => (await headOf(path, 4)).toString("hex") === ZSTD_MAGIC

async function* unpacked(path: string): AsyncGenerator<Buffer> {
  const ready: Array<Buffer> = []
  const decoder = new Decompress((data) => ready.push(Buffer.from(data)))
  function* push(chunk: Uint8Array, isLast: boolean): Generator<Buffer> {
    try {
      decoder.push(chunk, isLast)
    } catch (cause) {
      throw new CannotUnpack(
        `its compressed data is damaged or cut short (${cause instanceof Error ? cause.message : cause})`,
      )
    } finally {
      yield* ready.splice(0)
    }
  }
  for await (const chunk of createReadStream(path, { highWaterMark: PACKED_CHUNK_BYTES })) yield* push(chunk, false)
  yield* push(new Uint8Array(), true)
}

/** Only a file that is not compressed can be read from a later `start`. */
export async function* bytesOf(path: string, start = 0): AsyncGenerator<Buffer> {
  yield* start === 0 && (await isPacked(path)) ? unpacked(path) : createReadStream(path, { start })
}

/** An unpacked copy to read at any place. It has no name, and so is gone once it is closed or the process dies. */
export const openUnpacked = async (path: string): Promise<FileHandle> => {
  const name = join(tmpdir(), `heddle-${randomUUID()}`)
  const copy = await open(name, "wx+", 0o600)
  try {
    await rm(name)
    for await (const chunk of unpacked(path)) await copy.appendFile(chunk)
  } catch (error) {
    // The first pass has reported that, and asks only for what came before it.
    if (error instanceof CannotUnpack) return copy
    await copy.close()
    throw error
  }
  return copy
}
