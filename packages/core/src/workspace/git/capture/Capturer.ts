/** Takes a snapshot: walks the folder, brings its index in line with what is there, and writes the tree. */
import { createHash } from "node:crypto"
import { constants, opendirSync, realpathSync, type Stats, statSync } from "node:fs"
import { access, opendir, realpath, rm, stat } from "node:fs/promises"
import { join } from "node:path"
import { ABSENT, all, hasCode, inBatches, UNREADABLE, unless } from "../../../files/disk.ts"
import { type BytePath, fromText, toBytes, toText } from "../../../files/paths.ts"
import type { Sighting } from "../../authors/evidence.ts"
import { withDetails } from "../details.ts"
import { type Disk, diskFor, takingTurns } from "../direct.ts"
import { type Limits, tooManyBytes } from "../limits.ts"
import { LooseObjects } from "../objects.ts"
import { GitFailed } from "../process.ts"
import { RepositoryReader } from "../repository/RepositoryReader.ts"
import type { Store } from "../Store.ts"
import { type Facts, factsOf, identity, type Stamp, stampOf } from "../stamp.ts"
import { EMPTY_TREE, type Entry, type Layout, LEFT_OUT_FILE, PERMISSION_BITS, same, usualPermissions } from "../tree.ts"
import { KeptIndex, type Update } from "./KeptIndex.ts"
import { ObservedPaths } from "./ObservedPaths.ts"
import { emptySurvey, type Survey, type SurveyRequest, Walker } from "./Walker.ts"

interface Input {
  readonly root: BytePath
  readonly index: Pick<KeptIndex, "sizes" | "marks">
  readonly survey: Survey
  /** Awaited late, so that the passes over every path run while git is still looking. */
  readonly touched: Promise<ReadonlyArray<BytePath>>
  readonly limits: Limits
  readonly observed: ObservedPaths
  readonly disk: Disk
  readonly signal: AbortSignal
}

interface Reconciled extends Update {
  readonly oversized: ReadonlyArray<BytePath>
  /** Those of the files to read. */
  readonly facts: ReadonlyMap<BytePath, Facts>
}

/** Works out what the index needs to match the folder. The limits are checked here, before anything is stored. */
const reconcile = async (input: Input): Promise<Reconciled> => {
  const { root, index, survey, touched, limits, observed, disk, signal } = input
  const marks = new Map(survey.marks)
  const edits = new Map<BytePath, Entry | undefined>()
  const reads = new Map<BytePath, number>()
  const facts = new Map<BytePath, Facts>()
  const oversized: Array<BytePath> = []

  let knownBytes = 0
  const unknown = new Set<BytePath>()
  for (const path of survey.files) {
    const size = index.sizes.get(path)
    if (size === undefined || size > limits.maxFileBytes) unknown.add(path)
    else knownBytes += size
  }
  for (const path of index.sizes.keys()) if (!survey.files.has(path)) edits.set(path, undefined)
  for (const path of await touched) {
    if (!survey.files.has(path) || unknown.has(path)) continue
    unknown.add(path)
    knownBytes -= index.sizes.get(path) ?? 0
  }

  let totalBytes = 0
  const count = (bytes: number) => {
    totalBytes += bytes
    if (totalBytes > limits.maxTotalBytes) throw tooManyBytes(toText(root), limits)
  }
  count(knownBytes)
  const inspect = observed.hasRoomFor(unknown.size) ? observed.inspect : disk.inspect
  const pause = takingTurns(signal)
  await inBatches([...unknown], signal, async (path) => {
    await pause()
    const stats = await measure(`${root}/${path}`, inspect)
    if (stats === "gone") edits.set(path, undefined)
    else if (stats === "unreadable") marks.set(path, LEFT_OUT_FILE)
    else if (stats.size > limits.maxFileBytes) {
      marks.set(path, LEFT_OUT_FILE)
      oversized.push(path)
    } else {
      reads.set(path, stats.size)
      facts.set(path, factsOf(stats))
      count(stats.size)
    }
  })

  for (const path of index.marks.keys()) if (!marks.has(path)) edits.set(path, undefined)
  for (const [path, mark] of marks) if (!same(mark, index.marks.get(path))) edits.set(path, mark)
  return { edits, reads, facts, oversized: oversized.sort() }
}

/** One file that git cannot read would fail the whole capture. */
const measure = async (path: BytePath, inspect: Disk["inspect"]): Promise<Stats | "gone" | "unreadable"> => {
  try {
    const stats = await inspect(path)
    if (stats?.isSymbolicLink()) return stats
    if (!stats?.isFile()) return "gone"
    const isOwnersToRead = stats.uid === process.getuid?.() && (stats.mode & constants.S_IRUSR) !== 0
    if (!isOwnersToRead) await access(toBytes(path), constants.R_OK)
    return stats
  } catch (error) {
    if (hasCode(error, ABSENT)) return "gone"
    if (hasCode(error, UNREADABLE)) return "unreadable"
    throw error
  }
}

/** Git compares a file's times in whole seconds, so it misses a `chmod` that follows the last change this soon. */
const UNSETTLED_MS = 2000

interface Pass {
  /** When the capture began. */
  readonly at: number
  readonly disk: Disk
  readonly signal: AbortSignal
}

/** The facts of a folder's captured files. After the first capture it looks only at those that may have changed. */
class Inventory {
  /** Replaced when it changes, so that an earlier capture keeps what it saw. */
  files: ReadonlyMap<BytePath, Facts> = new Map()
  readonly #root: BytePath
  #unsettled: ReadonlyArray<BytePath> = []
  #layout: Layout | undefined

  constructor(root: BytePath) {
    this.#root = root
  }

  async refresh(survey: Survey, { facts, edits }: Reconciled, { at, disk, signal }: Pass): Promise<Layout> {
    const settledBefore = at - UNSETTLED_MS
    const known = this.files
    const stale = new Set([...facts.keys(), ...this.#unsettled, ...edits.keys()])
    for (const path of survey.files) if (!known.has(path)) stale.add(path)

    const news = new Map<BytePath, Facts | undefined>()
    const unsettled = []
    const pause = takingTurns(signal)
    for (const path of stale) {
      await pause()
      const stats = facts.get(path) ?? (survey.files.has(path) ? await this.#inspect(disk, path) : undefined)
      if (stats !== undefined && stats.ctimeMs > settledBefore) unsettled.push(path)
      const old = known.get(path)
      if (identity(stats) !== identity(old) || stats?.mode !== old?.mode) news.set(path, stats)
    }
    if (known.size + news.size > survey.files.size) {
      for (const path of known.keys()) if (!survey.files.has(path)) news.set(path, undefined)
    }

    this.#unsettled = unsettled
    if (news.size > 0) this.files = updated(known, news)
    const folders = new Map<BytePath, number>()
    for (const [path, { mode }] of survey.folders) if (path !== "") folders.set(path, mode & PERMISSION_BITS)
    const modesStand = [...news].every(([path, facts]) => facts?.mode === known.get(path)?.mode)
    if (this.#layout === undefined || !modesStand || !sameModes(folders, this.#layout.folders)) {
      this.#layout = layoutOf(folders, this.files)
    }
    return this.#layout
  }

  async #inspect(disk: Disk, path: BytePath): Promise<Facts | undefined> {
    try {
      const stats = await disk.inspect(`${this.#root}/${path}`)
      return stats && factsOf(stats)
    } catch (error) {
      if (hasCode(error, UNREADABLE)) return undefined
      throw error
    }
  }
}

const updated = (known: ReadonlyMap<BytePath, Facts>, news: ReadonlyMap<BytePath, Facts | undefined>) => {
  const files = new Map(known)
  for (const [path, facts] of news) {
    if (facts === undefined) files.delete(path)
    else files.set(path, facts)
  }
  return files
}

const sameModes = (a: Layout["folders"], b: Layout["folders"]): boolean =>
  a.size === b.size && [...a].every(([path, mode]) => b.get(path) === mode)

const layoutOf = (folders: Layout["folders"], facts: ReadonlyMap<BytePath, Facts>): Layout => {
  const files = new Map<BytePath, number>()
  for (const [path, { mode }] of facts) {
    const isUsual = (mode & PERMISSION_BITS) === usualPermissions(folders, path, (mode & 0o100) !== 0)
    if (!isUsual && (mode & constants.S_IFMT) === constants.S_IFREG) files.set(path, mode & PERMISSION_BITS)
  }
  return { folders, files }
}

/** Others are read again from their kept index when they are next captured. */
const FOLDERS_IN_MEMORY = 32
const EMPTY_FOLDERS_IN_MEMORY = 1000

const ATTEMPTS = 3

export interface Captured {
  /** The real path of the folder. */
  readonly root: BytePath
  readonly snapshot: string
  readonly oversized: ReadonlyArray<BytePath>
  readonly survey: Survey
  readonly files: ReadonlyMap<BytePath, Facts>
  /** When the capture began. The facts of a file that changed around then may be newer than its content. */
  readonly at: number
  /** When the repository's refs or index last changed. */
  readonly gitChangedAt: number
}

export const sightingOf = ({ root, at, files, gitChangedAt, oversized, survey }: Captured): Sighting => ({
  at,
  files,
  folders: survey.folders,
  gitChangedAt,
  whole: { root, ignored: survey.marks, oversized, repository: survey.repositories.get("") },
})

interface Memory {
  readonly inventory: Inventory
  readonly repositories: RepositoryReader
  readonly walker: Walker
  readonly index: KeptIndex
  readonly observed: ObservedPaths
  readonly captured: Captured
}

/**
 * Takes snapshots: with no git process if a small folder has not changed, one if little has, otherwise three,
 * or four when files also went.
 */
export class Capturer {
  readonly #store: Store
  readonly #exclude: ReadonlyArray<string>
  readonly #limits: Limits
  /** Least recently used first. */
  readonly #memories = new Map<string, Memory>()
  readonly #empty = new Map<string, { readonly stamp: Stamp; readonly captured: Captured }>()

  constructor(store: Store, exclude: ReadonlyArray<string>, limits: Limits) {
    this.#store = store
    this.#exclude = [...exclude, store.directory]
    this.#limits = limits
  }

  /** `folder` is a real path. */
  async capture(folder: string, signal: AbortSignal, insist?: SurveyRequest["insist"]): Promise<Captured> {
    const at = Date.now()
    const unchanged = insist === undefined ? await this.#unchanged(folder) : undefined
    if (unchanged !== undefined) return { ...unchanged, at }
    if (await isEmpty(folder)) return emptyCapture(folder, await stat(folder), at)
    await this.#store.ensure()
    for (let attempt = 1; ; attempt++) {
      try {
        return await this.#attempt(folder, signal, insist)
      } catch (error) {
        if (!(error instanceof GitFailed) || attempt === ATTEMPTS) throw error
        // Git fails on a file that changes under it, which passes. If it fails again, suspect the index.
        if (attempt > 1) await rm(this.indexOf(folder), { force: true })
      }
    }
  }

  /** Captures a folder on Heddle's own disk with direct calls, if it is empty, as that of a thread without files stays. */
  captureIfEmpty(folder: string): Captured | undefined {
    const at = Date.now()
    try {
      const stats = statSync(folder)
      const stamp = stampOf(stats, at)
      const known = this.#empty.get(folder)
      if (stamp !== undefined && known?.stamp === stamp) return { ...known.captured, at }
      const entries = opendirSync(folder, { bufferSize: 1 })
      try {
        if (entries.readSync() !== null) return undefined
      } finally {
        entries.closeSync()
      }
      const captured = emptyCapture(realpathSync.native(folder), stats, at)
      if (this.#empty.size >= EMPTY_FOLDERS_IN_MEMORY) this.#empty.clear()
      this.#empty.set(folder, { stamp, captured })
      return captured
    } catch {
      // The ordinary way meets the same obstacle, and names it.
      return undefined
    }
  }

  /** The folder's newest capture, if it is still remembered. */
  newest(folder: string): Captured | undefined {
    return this.#memories.get(folder)?.captured
  }

  indexOf(folder: string): string {
    return join(this.#store.indexes, createHash("sha1").update(folder).digest("hex"))
  }

  async #unchanged(folder: string): Promise<Captured | undefined> {
    const memory = this.#memories.get(folder)
    // The next capture would not take the ignored files that this one did.
    if (memory === undefined || memory.captured.survey.insisted.size > 0 || !memory.index.isCurrent()) return undefined
    if (!(await memory.observed.seesNoChange())) return undefined
    if (this.#memories.get(folder) === memory) this.#remember(folder, memory)
    return memory.captured
  }

  async #attempt(folder: string, signal: AbortSignal, insist?: SurveyRequest["insist"]): Promise<Captured> {
    const at = Date.now()
    const limits = this.#limits
    const root = fromText(folder)
    // Put back only on success, so that nothing is remembered from an attempt that stopped half way.
    const memory = this.#memories.get(folder)
    this.#memories.delete(folder)
    const walker = memory?.walker ?? new Walker(root)
    const index = memory?.index ?? new KeptIndex(this.#store, this.indexOf(folder), folder)
    const inventory = memory?.inventory ?? new Inventory(root)
    const repositories = memory?.repositories ?? new RepositoryReader()
    const device = this.#store.device
    const observed = new ObservedPaths(device, memory?.observed)

    const excluded = await this.#excluded(observed)
    await index.load()
    await observed.expectFiles(root, index.sizes)
    const touched = index.touched(signal)
    const surveyed = walker.survey({ excluded, insist: insist ?? (() => false), limits, observed, signal })
    const diskOf = ({ folders }: Survey) => diskFor(folders.get(""), device)
    const reconciled = surveyed.then((survey) =>
      reconcile({ root, index, survey, touched, limits, observed, disk: diskOf(survey), signal }),
    )
    const read = surveyed.then((survey) => repositories.read(survey.repositories, { observed, signal }))
    const [survey, update, git] = await all([surveyed, reconciled, read, touched])
    const layout = await inventory.refresh(survey, update, { at, disk: diskOf(survey), signal })
    const tree = await index.commit(update, signal)
    const objects = new LooseObjects(this.#store.directory)
    const snapshot = await withDetails(objects, tree, { layout, git: git.state, nested: git.nested })
    await this.#store.keep(objects)

    const { oversized } = update
    const captured = { root, snapshot, oversized, survey, files: inventory.files, at, gitChangedAt: git.changedAt }
    this.#remember(folder, { walker, index, inventory, repositories, observed, captured })
    return captured
  }

  #remember(folder: string, memory: Memory): void {
    this.#memories.delete(folder)
    this.#memories.set(folder, memory)
    const [oldest] = this.#memories.keys()
    if (oldest !== undefined && this.#memories.size > FOLDERS_IN_MEMORY) this.#memories.delete(oldest)
  }

  async #excluded(observed: ObservedPaths): Promise<ReadonlySet<BytePath>> {
    await all(this.#exclude.map((path) => observed.statIfAny(fromText(path))))
    const paths = await Promise.all(this.#exclude.map((path) => unless([...ABSENT, ...UNREADABLE], realpath(path))))
    return new Set(paths.flatMap((path) => (path === undefined ? [] : fromText(path))))
  }
}

const emptyCapture = (folder: string, stats: Stats, at: number): Captured => {
  const survey = emptySurvey()
  survey.folders.set("", factsOf(stats))
  return { root: fromText(folder), snapshot: EMPTY_TREE, oversized: [], survey, files: new Map(), at, gitChangedAt: 0 }
}

const isEmpty = async (folder: string): Promise<boolean> => {
  const entries = await opendir(folder, { bufferSize: 1 })
  return (await entries.read().finally(() => entries.close())) === null
}
