import { createHash } from "node:crypto"
import { opendirSync, realpathSync, type Stats, statSync } from "node:fs"
import { opendir, realpath, rm, stat } from "node:fs/promises"
import { join } from "node:path"
import { ABSENT, all, UNREADABLE, unless } from "../../../files/disk.ts"
import { type BytePath, fromText } from "../../../files/paths.ts"
import type { Sighting } from "../../authors/evidence.ts"
import { withDetails } from "../details.ts"
import { diskFor } from "../direct.ts"
import { type Facts, factsOf } from "../facts.ts"
import type { Limits } from "../limits.ts"
import { LooseObjects } from "../objects.ts"
import { GitFailed } from "../process.ts"
import { RepositoryReader } from "../repository/RepositoryReader.ts"
import type { Store } from "../Store.ts"
import { type Stamp, stampOf } from "../stamp.ts"
import { EMPTY_TREE } from "../tree.ts"
import { Witness } from "../Witness.ts"
import { Inventory } from "./Inventory.ts"
import { KeptIndex } from "./KeptIndex.ts"
import { reconcile } from "./reconcile.ts"
import { emptySurvey, type Survey, type SurveyRequest, Walker } from "./Walker.ts"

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
  readonly witness: Witness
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
    if (!(await memory.witness.seesNoChange())) return undefined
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
    const witness = new Witness(device, memory?.witness)

    const excluded = await this.#excluded(witness)
    await index.load()
    await witness.expectFiles(root, index.sizes)
    const touched = index.touched(signal)
    const surveyed = walker.survey({ excluded, insist: insist ?? (() => false), limits, witness, signal })
    const diskOf = ({ folders }: Survey) => diskFor(folders.get(""), device)
    const reconciled = surveyed.then((survey) =>
      reconcile({ root, index, survey, touched, limits, witness, disk: diskOf(survey), signal }),
    )
    const read = surveyed.then((survey) => repositories.read(survey.repositories, { witness, signal }))
    const [survey, update, git] = await all([surveyed, reconciled, read, touched])
    const layout = await inventory.refresh(survey, update, { at, disk: diskOf(survey), signal })
    const tree = await index.commit(update, signal)
    const objects = new LooseObjects(this.#store.directory)
    const snapshot = await withDetails(objects, tree, { layout, git: git.state, nested: git.nested })
    await this.#store.keep(objects)

    const { oversized } = update
    const captured = { root, snapshot, oversized, survey, files: inventory.files, at, gitChangedAt: git.changedAt }
    this.#remember(folder, { walker, index, inventory, repositories, witness, captured })
    return captured
  }

  #remember(folder: string, memory: Memory): void {
    this.#memories.delete(folder)
    this.#memories.set(folder, memory)
    const [oldest] = this.#memories.keys()
    if (oldest !== undefined && this.#memories.size > FOLDERS_IN_MEMORY) this.#memories.delete(oldest)
  }

  async #excluded(witness: Witness): Promise<ReadonlySet<BytePath>> {
    await all(this.#exclude.map((path) => witness.statIfAny(fromText(path))))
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
