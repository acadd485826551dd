import { createHash, randomUUID } from "node:crypto"
import { closeSync, existsSync, openSync, readSync } from "node:fs"
import { mkdir, open, readFile, rename, rm, writeFile } from "node:fs/promises"
import { dirname, join } from "node:path"
import { promisify } from "node:util"
import { deflateSync, inflate, inflateSync } from "node:zlib"
import { ABSENT, all, hasCode, inBatches } from "../../files/disk.ts"
import { SnapshotError } from "../Snapshots.ts"
import { defaultLimits } from "./limits.ts"
import { runGit } from "./process.ts"

const SMALL_BYTES = 64 * 1024
/** Zlib holds on to its last chunk until a full collection, so thousands of larger ones would bring on several. */
const CHUNK_BYTES = 4096

const inflating = promisify(inflate)

const scratch = Buffer.allocUnsafeSlow(SMALL_BYTES)

/** A file's first bytes, which are good until the next call. */
const readStart = (path: string): Buffer | undefined => {
  let file: number | undefined
  try {
    file = openSync(path, "r")
    return scratch.subarray(0, readSync(file, scratch))
  } catch (error) {
    if (hasCode(error, ABSENT)) return undefined
    throw error
  } finally {
    if (file !== undefined) closeSync(file)
  }
}

const headerOf = (type: "blob" | "tree", content: Buffer): Buffer => Buffer.from(`${type} ${content.length}\0`)

export const objectId = (type: "blob" | "tree", content: Buffer): string =>
  createHash("sha1").update(headerOf(type, content)).update(content).digest("hex")

/**
 * Git's loose objects, read and written without a process. Add only small ones: it compresses on the main thread.
 *
 * isomorphic-git cannot take its place. It needs 1.0 s of CPU for 2,000 small objects, where this needs 0.27 s.
 * It also writes an object in place without a sync, and never replaces one that a crash has cut short.
 */
export class LooseObjects {
  readonly #directory: string
  readonly #pending = new Map<string, Buffer>()

  constructor(gitDirectory: string) {
    this.#directory = join(gitDirectory, "objects")
  }

  async read(id: string): Promise<Buffer> {
    const object = this.#pending.get(id) ?? (await this.#readLoose(id))
    return object === undefined ? this.#readPacked(id) : object.subarray(object.indexOf(0) + 1)
  }

  /** A small object is read and inflated at once, which costs far less than the thread pool or a pipe from git. */
  async #readLoose(id: string): Promise<Buffer | undefined> {
    const path = this.#pathOf(id)
    const start = readStart(path)
    if (start === undefined) return undefined
    if (start.length === SMALL_BYTES) return inflating(await readFile(path))
    return inflateSync(start, { chunkSize: CHUNK_BYTES })
  }

  /** Heddle packs nothing, but a person may have run `git gc` in the store. */
  async #readPacked(id: string): Promise<Buffer> {
    const cwd = dirname(this.#directory)
    const call = { cwd, env: { GIT_DIR: cwd }, signal: AbortSignal.timeout(defaultLimits.timeoutMs) }
    const output = await runGit({ ...call, args: ["cat-file", "--batch"], input: Buffer.from(`${id}\n`) })
    const start = output.indexOf("\n") + 1
    if (start < output.length) return output.subarray(start, -1)
    throw new SnapshotError({ message: `Part ${id} of a snapshot is missing or damaged in ${cwd}.` })
  }

  /** Gives the object's id. Nothing is written before `flush`. */
  add(type: "blob" | "tree", content: Buffer): string {
    const id = objectId(type, content)
    if (!this.has(id)) this.#pending.set(id, Buffer.concat([headerOf(type, content), content]))
    return id
  }

  has(id: string): boolean {
    return existsSync(this.#pathOf(id))
  }

  get hasPending(): boolean {
    return this.#pending.size > 0
  }

  /** Like git, it syncs an object before naming it, and leaves the folders to the caller. */
  async flush(): Promise<void> {
    await all([...this.#pending].map(([id, object]) => this.#write(this.#pathOf(id), object)))
    this.#pending.clear()
  }

  /** For a folder that nobody else reads, and that need not survive a crash. */
  async flushUnsynced(signal: AbortSignal): Promise<void> {
    await inBatches([...this.#pending], signal, async ([id, object]) => {
      await mkdir(dirname(this.#pathOf(id)), { recursive: true })
      await writeFile(this.#pathOf(id), deflateSync(object, { level: 1 }))
    })
    this.#pending.clear()
  }

  async #write(path: string, object: Buffer): Promise<void> {
    // Two folders can store the same object at once. The store clears away what a crash leaves under this prefix.
    const draft = join(this.#directory, `tmp_obj_${randomUUID()}`)
    try {
      const file = await open(draft, "wx", 0o444)
      await file
        .writeFile(deflateSync(object, { level: 1 }))
        .then(() => file.sync())
        .finally(() => file.close())
      await mkdir(dirname(path), { recursive: true })
      await rename(draft, path)
    } catch (error) {
      await rm(draft, { force: true })
      throw error
    }
  }

  #pathOf(id: string): string {
    return `${this.#directory}/${id.slice(0, 2)}/${id.slice(2)}`
  }
}
