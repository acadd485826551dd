import { randomUUID } from "node:crypto"
import { existsSync, lstatSync, readdirSync, statSync } from "node:fs"
import { mkdir, rename, rm } from "node:fs/promises"
import { dirname, join } from "node:path"
import { all, replaceFile, syncFolder } from "../../files/disk.ts"
import { fromText } from "../../files/paths.ts"
import type { LooseObjects } from "./objects.ts"
import { areCurrent, beginAnew } from "./ownIndexes.ts"
import { type GitCall, runGit, streamGit } from "./process.ts"
import { type Stamp, stampOf } from "./stamp.ts"

/** These outrank every .gitattributes, so that git stores the bytes that are on disk. */
const ATTRIBUTES = "* -text -eol -crlf -ident -filter -working-tree-encoding\n"

const CONFIG = [
  "core.fsync=objects",
  // The same, for git before 2.36.
  "core.fsyncObjectFiles=true",
  // Names such as `git~1` are ordinary here.
  "core.protectNTFS=false",
  // The smallest format. Reading and writing the index is half the cost of a capture.
  "index.version=4",
].flatMap((setting) => ["-c", setting])

/** No live git process leaves its temporary folder alone for this long. */
const ABANDONED_MS = 10 * 60_000

export interface StoreCall {
  readonly signal: AbortSignal
  readonly input?: Buffer | undefined
  readonly index?: string
  readonly workTree?: string
  /** Another folder of objects to read from. */
  readonly alternate?: string | undefined
}

/** The git directory that holds every folder's snapshots. It has no refs, hooks or config. */
export class Store {
  readonly directory: string
  readonly indexes: string
  readonly hasPeers: boolean
  readonly #indexesInStore: string
  #creating: Promise<void> | undefined
  readonly #synced = new Map<string, Stamp>()

  constructor(directory: string, options: { readonly indexes?: string; readonly hasPeers?: boolean } = {}) {
    this.directory = directory
    this.#indexesInStore = join(directory, "indexes")
    this.indexes = options.indexes ?? this.#indexesInStore
    this.hasPeers = options.hasPeers ?? false
  }

  /** The device of this process's own data. */
  get device(): number {
    return statSync(this.indexes).dev
  }

  async ensure(): Promise<void> {
    if (this.#creating === undefined && existsSync(join(this.directory, "HEAD")) && this.#hasIndexes()) return
    this.#creating ??= this.#create().finally(() => {
      this.#creating = undefined
    })
    await this.#creating
  }

  run(args: ReadonlyArray<string>, call: StoreCall): Promise<Buffer> {
    return runGit(this.#call(args, call))
  }

  stream(args: ReadonlyArray<string>, call: StoreCall): AsyncGenerator<Buffer, void> {
    return streamGit(this.#call(args, call))
  }

  /** Turns an index into a snapshot, which is on disk when this returns. */
  async writeTree(index: string, signal: AbortSignal): Promise<string> {
    const id = await this.run(["write-tree"], { index, signal })
    await this.syncObjectFolders()
    return id.toString().trim()
  }

  /** Writes the objects, which are on disk when this returns. */
  async keep(objects: LooseObjects): Promise<void> {
    if (!objects.hasPending) return
    await objects.flush()
    await this.syncObjectFolders()
  }

  #call(args: ReadonlyArray<string>, { signal, input, index, workTree, alternate }: StoreCall): GitCall {
    const env = {
      GIT_DIR: this.directory,
      GIT_INDEX_FILE: index,
      GIT_WORK_TREE: workTree,
      GIT_ALTERNATE_OBJECT_DIRECTORIES: alternate && JSON.stringify(alternate),
    }
    return { args: [...CONFIG, ...args], cwd: workTree ?? this.directory, env, input, signal }
  }

  #hasIndexes(): boolean {
    return this.indexes === this.#indexesInStore
      ? existsSync(this.indexes)
      : areCurrent(this.indexes, this.#indexesInStore)
  }

  /** Not `git init`, which syncs nothing and can stop half way. HEAD comes last, and marks the store as whole. */
  async #create(): Promise<void> {
    const parts = ["objects", "refs", "info"].map((name) => join(this.directory, name))
    for (const folder of [...parts, this.#indexesInStore]) await mkdir(folder, { recursive: true, mode: 0o700 })
    if (!this.#hasIndexes()) await beginAnew(this.indexes, this.#indexesInStore)
    if (existsSync(join(this.directory, "HEAD"))) return
    for (const [name, content] of Object.entries({ "info/attributes": ATTRIBUTES, HEAD: "ref: refs/heads/none\n" })) {
      // Another process may be creating the store too, so the draft has a name of its own.
      const draft = join(this.directory, "objects", `tmp_${randomUUID()}`)
      const path = join(this.directory, name)
      await replaceFile(fromText(draft), Buffer.from(content), { mode: 0o600 })
      await rename(draft, path)
      await syncFolder(fromText(dirname(path)))
    }
    await syncFolder(fromText(dirname(this.directory)))
  }

  /** Git syncs the objects it writes, but not the folders that name them. */
  async syncObjectFolders(): Promise<void> {
    const objects = join(this.directory, "objects")
    const now = Date.now()
    const pending = []
    // Up to 256 calls on our own disk: a millisecond this way, several through the thread pool.
    for (const name of [".", ...readdirSync(objects)]) {
      const path = `${objects}/${name}`
      const stats = lstatSync(path, { throwIfNoEntry: false })
      const stamp = stampOf(stats, now)
      if (name.startsWith("tmp_")) {
        if (stats && now - stats.mtimeMs > ABANDONED_MS) pending.push(rm(path, { recursive: true, force: true }))
      } else if (stamp === undefined || stamp !== this.#synced.get(name)) {
        pending.push(syncFolder(fromText(path)).then(() => this.#synced.set(name, stamp)))
      }
    }
    await all(pending)
  }
}
