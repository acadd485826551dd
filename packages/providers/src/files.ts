import { createReadStream } from "node:fs"
import { readdir, rm } from "node:fs/promises"
import * as Predicate from "effect/Predicate"

/** Whole lines, as bytes. Newer versions of `readline` also break at U+2028, which a message may hold. */
export async function* linesFrom(path: string, start: number): AsyncGenerator<Buffer> {
  const chunks: AsyncIterable<Buffer> = createReadStream(path, { start })
  const pieces: Array<Buffer> = []
  for await (let chunk of chunks) {
    for (let end = chunk.indexOf("\n"); end !== -1; end = chunk.indexOf("\n")) {
      yield Buffer.concat([...pieces.splice(0), chunk.subarray(0, end)])
      chunk = chunk.subarray(end + 1)
    }
    pieces.push(chunk)
  }
}

/** Empty for a folder that is not there. */
export const namesIn = (folder: string): Promise<ReadonlyArray<string>> =>
  readdir(folder).catch((error: unknown) =>
    Predicate.hasProperty(error, "code") && (error.code === "ENOENT" || error.code === "ENOTDIR")
      ? []
      : Promise.reject(error),
  )

export const erase = (path: string): Promise<void> => rm(path, { recursive: true, force: true })
