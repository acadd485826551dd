import { basename, normalize } from "node:path"
import { ancestors, type BytePath, toText } from "../../../files/paths.ts"
import type { RunEvidence } from "../../authors/evidence.ts"
import { type Mv, mayName } from "../../authors/mv.ts"
import type { Change } from "../diff.ts"

/**
 * The files among a run's changes that it may have moved in from where no snapshot reaches, such as an ignored folder.
 * A move keeps a file's inode and birth time. One to another file system keeps only its time of modification, as some
 * copies do, so that counts only if an `mv` names it. `leftOut` are the ignored paths that the run changed.
 */
export const movedIn = (
  changes: ReadonlyArray<Change>,
  leftOut: ReadonlyArray<BytePath>,
  { startedAt, first, last, moves }: RunEvidence,
): ReadonlyArray<BytePath> => {
  const earlier = first.sighting?.files
  // A file that came from a captured path has changed that path, and undoing the run brings it back there.
  const inodes = new Set(changes.map(({ path }) => earlier?.get(path)?.ino))
  const contents = new Set(changes.map(({ from }) => from?.id))
  const root = `${toText(last.sighting?.whole?.root ?? "")}/`
  const tops = new Set(leftOut.map((path) => toText(ancestors(path)[0] ?? path)))
  const isOutOfReach = (typed: string): boolean => {
    const path = normalize(typed.startsWith(root) ? typed.slice(root.length) : typed)
    return /^(?:\/|~|\.\.\/|\$\{?HOME)/.test(path) || tops.has(path.split("/")[0] ?? "")
  }
  // A later move may take the file on from where an earlier one put it.
  const inward: Array<Mv> = []
  for (const move of moves) {
    const names = inward.flatMap(({ source, target }) => [basename(source), basename(target)])
    if (names.includes(basename(move.source)) || (!move.isFresh && isOutOfReach(move.source))) inward.push(move)
  }
  const isOld = (time: number): boolean => time > 0 && time < startedAt - CLOCK_TICK_MS

  return changes.flatMap(({ path, from, to }) => {
    const facts = last.sighting?.files.get(path)
    // With a second name, it is not the only copy.
    if (to === undefined || facts === undefined || contents.has(to.id) || facts.nlink > 1) return []
    if (isOld(facts.birthtimeMs)) {
      // After a crash the inodes are not known, and only its modification shows that a file was written in place.
      const wasCaptured = earlier ? inodes.has(facts.ino) : from !== undefined && !isOld(facts.mtimeMs)
      return wasCaptured ? [] : path
    }
    const names = toText(path).split("/")
    const isUnder = (typed: string): boolean => names.some((name) => mayName(typed, name))
    if (isOld(facts.mtimeMs)) return moves.some(({ source, target }) => isUnder(source) || isUnder(target)) ? path : []
    // An editor that replaces the file, as `sed -i` does, leaves no trace of the move but the command.
    const wasMovedHere = ({ source, target, after }: Mv): boolean =>
      facts.mtimeMs >= after - CLOCK_TICK_MS &&
      (basename(target) === names.at(-1) || (from === undefined && isUnder(source)))
    return inward.some(wasMovedHere) ? path : []
  })
}

/** The clock of a file system lags behind by up to a tick of the kernel's. */
const CLOCK_TICK_MS = 10
