import type { Stats } from "node:fs"

/** Changes whenever a file or a folder's list of names does. `undefined` means that it cannot be told. */
export type Stamp = string | undefined

type Times = Pick<Stats, "ino" | "size" | "mtimeMs" | "ctimeMs">

export const identity = (stats: Times | undefined): string =>
  stats === undefined ? "absent" : `${stats.ino}:${stats.size}:${stats.mtimeMs}:${stats.ctimeMs}`

/**
 * File times move in ticks, so a second change within a tick would look like none. Something that changed
 * just before `askedAt`, the time before the call that gave `stats`, therefore has no stamp yet.
 */
export const stampOf = (stats: Times | undefined, askedAt: number): Stamp => {
  if (stats === undefined) return identity(stats)
  const tickMs = stats.ctimeMs % 1000 === 0 ? 2000 : 20
  return askedAt - Math.max(stats.ctimeMs, stats.mtimeMs) > tickMs ? identity(stats) : undefined
}

export const combine = (...stamps: ReadonlyArray<Stamp>): Stamp =>
  stamps.includes(undefined) ? undefined : stamps.join("|")

/** Values that are worked out again only when their stamp changes. */
export class Memo<A> {
  #previous = new Map<string, { readonly stamp: Stamp; readonly value: A }>()
  #current = new Map<string, { readonly stamp: Stamp; readonly value: A }>()

  get(key: string, stamp: Stamp, compute: () => A): A {
    const known = this.#current.get(key) ?? this.#previous.get(key)
    const entry = stamp !== undefined && known?.stamp === stamp ? known : { stamp, value: compute() }
    this.#current.set(key, entry)
    return entry.value
  }

  /** Forgets what was not asked for since the last sweep. */
  sweep(): void {
    this.#previous = this.#current
    this.#current = new Map()
  }
}

/** What is remembered of a file or folder. A `Stats` is several times the size. */
export type Facts = Readonly<
  Pick<Stats, "dev" | "ino" | "mode" | "nlink" | "size" | "mtimeMs" | "ctimeMs" | "birthtimeMs">
>

export const factsOf = ({ dev, ino, mode, nlink, size, mtimeMs, ctimeMs, birthtimeMs }: Stats): Facts => ({
  dev,
  ino,
  mode,
  nlink,
  size,
  mtimeMs,
  ctimeMs,
  birthtimeMs,
})
