import { createHash } from "node:crypto"
import { opendir, realpath, rm } from "node:fs/promises"
import { join } from "node:path"
import { ABSENT, all, UNREADABLE, unless } from "../disk.ts"
import type { Limits } from "../limits.ts"
import { type BytePath, fromText } from "../paths.ts"
import { GitFailed } from "../process.ts"
import type { Store } from "../Store.ts"
import { EMPTY_TREE } from "../tree.ts"
import { KeptIndex } from "./KeptIndex.ts"
import { reconcile } from "./reconcile.ts"
import { emptySurvey, type Survey, type SurveyRequest, Walker } from "./Walker.ts"

/** Others are read again from their kept index when they are next captured. */
const FOLDERS_IN_MEMORY = 32

const ATTEMPTS = 3

export interface Captured {
  readonly snapshot: string
  readonly oversized: ReadonlyArray<BytePath>
  readonly survey: Survey
}

interface Memory {
  readonly walker: Walker
  readonly index: KeptIndex
}

/** Takes snapshots: one git process if little has changed, otherwise three, or four when files also went. */
export class Capturer {
  readonly #store: Store
  readonly #exclude: ReadonlyArray<string>
  readonly #limits: Limits
  /** Least recently used first. */
  readonly #memories = new Map<string, Memory>()

  constructor(store: Store, exclude: ReadonlyArray<string>, limits: Limits) {
    this.#store = store
    this.#exclude = [...exclude, store.directory]
    this.#limits = limits
  }

  /** `folder` is a real path. */
  async capture(folder: string, signal: AbortSignal, insist: SurveyRequest["insist"] = () => false): Promise<Captured> {
    if (await isEmpty(folder)) return { snapshot: EMPTY_TREE, oversized: [], survey: emptySurvey() }
    await this.#store.ensure()
    const request = { excluded: await this.#excluded(), insist, limits: this.#limits, signal }
    for (let attempt = 1; ; attempt++) {
      try {
        return await this.#attempt(folder, request)
      } catch (error) {
        if (!(error instanceof GitFailed) || attempt === ATTEMPTS) throw error
        // Git fails on a file that changes under it, which passes. If it fails again, suspect the index.
        if (attempt > 1) await rm(this.indexOf(folder), { force: true })
      }
    }
  }

  indexOf(folder: string): string {
    return join(this.#store.directory, "indexes", createHash("sha1").update(folder).digest("hex"))
  }

  async #attempt(folder: string, request: SurveyRequest): Promise<Captured> {
    const { limits, signal } = request
    const root = fromText(folder)
    // Put back only on success, so that nothing is remembered from an attempt that stopped half way.
    const { walker, index } = this.#memories.get(folder) ?? {
      walker: new Walker(root),
      index: new KeptIndex(this.#store, this.indexOf(folder), folder),
    }
    this.#memories.delete(folder)

    await index.load()
    const touched = index.touched(signal)
    const surveyed = walker.survey(request)
    const reconciled = surveyed.then((survey) => reconcile({ root, index, survey, touched, limits, signal }))
    const [survey, update] = await all([surveyed, reconciled, touched])
    const snapshot = await index.commit(update, signal)

    this.#memories.set(folder, { walker, index })
    const [oldest] = this.#memories.keys()
    if (oldest !== undefined && this.#memories.size > FOLDERS_IN_MEMORY) this.#memories.delete(oldest)
    return { snapshot, oversized: update.oversized, survey }
  }

  async #excluded(): Promise<ReadonlySet<BytePath>> {
    const paths = await Promise.all(this.#exclude.map((path) => unless([...ABSENT, ...UNREADABLE], realpath(path))))
    return new Set(paths.flatMap((path) => (path === undefined ? [] : fromText(path))))
  }
}

const isEmpty = async (folder: string): Promise<boolean> => {
  const entries = await opendir(folder, { bufferSize: 1 })
  return (await entries.read().finally(() => entries.close())) === null
}
