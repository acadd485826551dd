import { constants, lstatSync } from "node:fs"
import { open, readFile, rm } from "node:fs/promises"
import { ABSENT, all, UNREADABLE, unless } from "../../../files/disk.ts"
import { type BytePath, fromText, joinRecords, splitRecords, toBytes } from "../../../files/paths.ts"
import { editTree } from "../editTree.ts"
import { entryCount, HEADER_BYTES, hasValidChecksum, indexInfo, parseIndex } from "../indexFile.ts"
import { LooseObjects } from "../objects.ts"
import type { Store } from "../Store.ts"
import { identity } from "../stamp.ts"
import { type Edits, type Entry, EXECUTABLE, isMark, REGULAR } from "../tree.ts"

/** Every capture reads these paths again until the index is next written, so they must stay few and small. */
const MAX_PATHS = 12
const MAX_BYTES = 2 ** 20

/**
 * The snapshot `base` with a small update, which spares two git processes that would each rewrite the index.
 * It is on disk when this returns. `undefined` leaves the update to git.
 */
const amend = async (store: Store, root: BytePath, base: string, update: Update): Promise<string | undefined> => {
  const { edits, reads } = update
  const bytes = [...reads.values()].reduce((total, size) => total + size, 0)
  if (edits.size + reads.size > MAX_PATHS || bytes > MAX_BYTES) return undefined

  const objects = new LooseObjects(store.directory)
  const files = await all(
    [...reads.keys()].map(async (path) => [path, await addFile(objects, `${root}/${path}`)] as const),
  )
  if (files.some(([, entry]) => entry === undefined)) return undefined
  const snapshot = await editTree(objects, base, new Map([...edits, ...files]))
  await store.keep(objects)
  return snapshot
}

/** Gives nothing for a link, or for what has stopped being a small file since it was measured. */
const addFile = async (objects: LooseObjects, path: BytePath): Promise<Entry | undefined> => {
  const flags = constants.O_RDONLY | constants.O_NOFOLLOW | constants.O_NONBLOCK
  const file = await unless([...ABSENT, ...UNREADABLE], open(toBytes(path), flags))
  if (file === undefined) return undefined
  try {
    const stats = await file.stat()
    if (!stats.isFile() || stats.size > MAX_BYTES) return undefined
    return { mode: stats.mode & 0o100 ? EXECUTABLE : REGULAR, id: objects.add("blob", await file.readFile()) }
  } finally {
    await file.close()
  }
}

/** Each process saves its work in the index, so a capture that runs out of time leaves less for the next. */
const FILES_PER_PROCESS = 10_000

/** From here on, one flush of the disk for all objects beats one for each. */
const MANY_FILES = 8

/**
 * Git reads a file at every check if it is as new as the index, until the index is written again. So after taking
 * in this many files, the index does not lag.
 */
const MAYBE_RACY = 200

export interface Update {
  /** Removals and marks. */
  readonly edits: Edits
  /** The files to read, with their sizes. */
  readonly reads: ReadonlyMap<BytePath, number>
}

/**
 * A folder's git index, which spares reading unchanged files, and a copy in memory of what it lists.
 * It may lag behind by a few small files.
 * It is only a cache: whatever is wrong with it, it can be deleted.
 */
export class KeptIndex {
  readonly sizes = new Map<BytePath, number>()
  readonly marks = new Map<BytePath, Entry>()
  readonly #store: Store
  readonly #index: string
  readonly #folder: string
  /** The file that the copy describes, and its snapshot. */
  #known: { readonly identity: string; readonly snapshot: string; readonly racy: boolean } | undefined

  constructor(store: Store, index: string, folder: string) {
    this.#store = store
    this.#index = index
    this.#folder = folder
  }

  /** Whether the copy describes the file. */
  isCurrent(): boolean {
    return this.#known?.identity === this.#identity()
  }

  /** Brings the copy up to date with the file. */
  async load(): Promise<void> {
    if (this.isCurrent()) return
    this.#known = undefined
    this.sizes.clear()
    this.marks.clear()
    const file = await unless(ABSENT, readFile(this.#index))
    const parsed = file && hasValidChecksum(file) ? parseIndex(file, 20) : undefined
    if (parsed === undefined) return rm(this.#index, { force: true })
    for (const [path, entry] of parsed.entries) {
      if (isMark(entry)) this.marks.set(path, entry)
      else this.sizes.set(path, entry.size)
    }
  }

  /** The listed files that may have changed. Git checks them on several threads, far faster than Node can. */
  async touched(signal: AbortSignal): Promise<ReadonlyArray<BytePath>> {
    if (this.sizes.size === 0) return []
    const args = ["diff-files", "--name-only", "-z", "--ignore-submodules=all", "--"]
    return splitRecords(await this.#git(args, signal))
  }

  async commit({ edits, reads }: Update, signal: AbortSignal): Promise<string> {
    if (this.#known !== undefined) {
      const { snapshot, racy } = this.#known
      if (edits.size === 0 && reads.size === 0) return snapshot
      const amended = racy ? undefined : await amend(this.#store, fromText(this.#folder), snapshot, { edits, reads })
      if (amended !== undefined) return amended
    }
    this.#known = undefined
    // One operation runs on a folder at a time, so a lock can only be that of a killed process.
    await rm(`${this.#index}.lock`, { force: true })
    await this.#edit(edits, signal)
    await this.#read(reads, signal)
    const snapshot = await this.#store.writeTree(this.#index, signal)
    // Git drops a file that vanishes before it is read, without a word. Then the copy is wrong.
    if ((await this.#count()) === this.sizes.size + this.marks.size) {
      this.#known = { identity: this.#identity(), snapshot, racy: reads.size > MAYBE_RACY }
    }
    return snapshot
  }

  async #edit(edits: Edits, signal: AbortSignal): Promise<void> {
    if (edits.size > 0) await this.#git(["update-index", "-z", "--index-info"], signal, indexInfo(edits))
    for (const [path, mark] of edits) {
      this.sizes.delete(path)
      if (mark === undefined) this.marks.delete(path)
      else this.marks.set(path, mark)
    }
  }

  async #read(reads: Update["reads"], signal: AbortSignal): Promise<void> {
    // In the index's own order, git appends each entry instead of moving the others.
    const paths = [...reads.keys()].sort()
    const config = paths.length < MANY_FILES ? [] : ["-c", "core.fsyncMethod=batch"]
    const args = [...config, "update-index", "--add", "--remove", "--replace", "-z", "--stdin"]
    for (let done = 0; done < paths.length; done += FILES_PER_PROCESS) {
      await this.#git(args, signal, joinRecords(paths.slice(done, done + FILES_PER_PROCESS)))
    }
    for (const [path, size] of reads) this.sizes.set(path, size)
  }

  #git(args: ReadonlyArray<string>, signal: AbortSignal, input?: Buffer): Promise<Buffer> {
    return this.#store.run(args, { index: this.#index, workTree: this.#folder, signal, input })
  }

  #identity(): string {
    return identity(lstatSync(this.#index, { throwIfNoEntry: false }))
  }

  async #count(): Promise<number> {
    const file = await unless(ABSENT, open(this.#index))
    if (file === undefined) return 0
    const { buffer } = await file.read(Buffer.alloc(HEADER_BYTES), 0, HEADER_BYTES, 0).finally(() => file.close())
    return entryCount(buffer)
  }
}
