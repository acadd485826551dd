import { createHash, randomUUID } from "node:crypto"
import { existsSync } from "node:fs"
import { mkdir, open, readFile, rename, rm, writeFile } from "node:fs/promises"
import { dirname, join } from "node:path"
import { deflateSync, inflateSync } from "node:zlib"
import { all, inBatches } from "./disk.ts"

/** Git's loose objects, read and written without a process. Only for small ones: it compresses on the main thread. */
export class LooseObjects {
  readonly #directory: string
  readonly #pending = new Map<string, Buffer>()

  constructor(gitDirectory: string) {
    this.#directory = join(gitDirectory, "objects")
  }

  async read(id: string): Promise<Buffer> {
    const object = this.#pending.get(id) ?? inflateSync(await readFile(this.#pathOf(id)))
    return object.subarray(object.indexOf(0) + 1)
  }

  /** Gives the object's id. Nothing is written before `flush`. */
  add(type: "blob" | "tree", content: Buffer): string {
    const object = Buffer.concat([Buffer.from(`${type} ${content.length}\0`), content])
    const id = createHash("sha1").update(object).digest("hex")
    if (!existsSync(this.#pathOf(id))) this.#pending.set(id, object)
    return id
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
    return join(this.#directory, id.slice(0, 2), id.slice(2))
  }
}
