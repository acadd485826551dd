import type { Stats } from "node:fs"
import { ABSENT, hasCode, UNREADABLE } from "../../files/disk.ts"
import type { BytePath } from "../../files/paths.ts"
import { type Disk, takingTurns } from "./direct.ts"

/** More changes than this in one ignored folder are given as that folder. */
const MOST_NAMED = 5

interface IgnoredChanges {
  /** A folder ends in a slash. It stands for what was removed from it, or for many changes inside. */
  readonly changed: ReadonlyArray<BytePath>
  /** The folders that the budget did not reach through. */
  readonly unread: ReadonlyArray<BytePath>
}

interface Search {
  readonly top: BytePath
  readonly queue: Array<BytePath>
  readonly found: Array<BytePath>
}

/**
 * Finds what changed among ignored files and inside ignored folders, which no snapshot holds, by their times.
 * The folders take turns, so that one of the size of `node_modules` does not use up the budget of the small ones.
 */
export const changesInIgnored = async (
  root: BytePath,
  paths: ReadonlyArray<BytePath>,
  hasChanged: (stats: Stats) => boolean,
  { disk, budget, signal }: { readonly disk: Disk; readonly budget: number; readonly signal: AbortSignal },
): Promise<IgnoredChanges> => {
  const pause = takingTurns(signal)
  const searches = paths.map((top): Search => ({ top, queue: [top], found: [] }))
  const isOpen = ({ queue, found }: Search): boolean => queue.length > 0 && found.length <= MOST_NAMED
  const visit = async ({ queue, found }: Search, path: BytePath): Promise<void> => {
    const stats = await disk.inspect(`${root}/${path}`)
    if (stats === undefined) return
    if (hasChanged(stats)) found.push(stats.isDirectory() ? `${path}/` : path)
    if (stats.isDirectory()) for (const name of await disk.list(`${root}/${path}`)) queue.push(`${path}/${name}`)
  }

  let left = budget
  for (let open = searches; open.length > 0 && left > 0; open = open.filter(isOpen)) {
    for (const search of open) {
      await pause()
      left -= 1
      await visit(search, search.queue.pop() ?? search.top).catch((error: unknown) => {
        if (!hasCode(error, [...ABSENT, ...UNREADABLE])) throw error
      })
    }
  }
  const named = ({ top, found, queue }: Search): ReadonlyArray<BytePath> =>
    found.length > MOST_NAMED || (found.length > 0 && queue.length > 0) ? [`${top}/`] : found
  return {
    changed: searches.flatMap(named).sort(),
    unread: searches.flatMap((search) => (search.found.length === 0 && isOpen(search) ? search.top : [])).sort(),
  }
}
