import { constants } from "node:fs"
import { hasCode, UNREADABLE } from "../../../files/disk.ts"
import type { BytePath } from "../../../files/paths.ts"
import { type Disk, takingTurns } from "../direct.ts"
import { type Facts, factsOf } from "../facts.ts"
import { type Layout, PERMISSION_BITS, usualPermissions } from "../layout.ts"
import { identity } from "../stamp.ts"
import type { Reconciled } from "./reconcile.ts"
import type { Survey } from "./Walker.ts"

/** Git compares a file's times in whole seconds, so it misses a `chmod` that follows the last change this soon. */
const UNSETTLED_MS = 2000

interface Pass {
  /** When the capture began. */
  readonly at: number
  readonly disk: Disk
  readonly signal: AbortSignal
}

/** The facts of a folder's captured files. After the first capture it looks only at those that may have changed. */
export class Inventory {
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
