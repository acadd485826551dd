import { rm } from "node:fs/promises"
import { type RestorePlan, SnapshotError, type Step } from "../../Snapshots.ts"
import type { Capturer } from "../capture/Capturer.ts"
import { type Change, diffWithMarks, entriesOf, toFileChange, withoutMarks } from "../diff.ts"
import { indexInfo } from "../indexFile.ts"
import { ancestors, type BytePath, toText } from "../paths.ts"
import type { Store } from "../Store.ts"
import { type Edits, isMark, same } from "../tree.ts"
import { compose, footprint, type Move, type Outcome } from "./compose.ts"
import { type Disappearance, disappearanceIn, movesOf } from "./leftOut.ts"

export const plan = async (
  { store, capturer }: { readonly store: Store; readonly capturer: Capturer },
  folder: string,
  steps: ReadonlyArray<Step>,
  only: ReadonlyArray<string> | undefined,
  signal: AbortSignal,
): Promise<RestorePlan> => {
  const diffs: Array<ReadonlyArray<Move>> = []
  const disappearances: Array<Disappearance> = []
  for (const step of steps) {
    const changes = await diffWithMarks(store, step, signal)
    diffs.push(step.redo ? withoutMarks(changes) : movesOf(changes))
    if (!step.redo) disappearances.push(disappearanceIn(changes))
  }
  const chosen = only === undefined ? diffs : diffs.map(narrowedTo(new Set(only)))
  const utmost = compose(chosen)
  const touched = footprint([...utmost.keys()])
  const mayWrite = writtenIn(utmost)

  // Ignored files that are in the way are captured this once, so that `saved` can bring them back.
  const inTheWay = (path: BytePath) => touched.reaches(path) || mayWrite.buries(path)
  const { snapshot: saved, survey } = await capturer.capture(folder, signal, inTheWay)
  const present = await entriesOf(store, saved, signal)

  // What was left out then and cannot be captured even now, such as a file that outgrew the limit, is left alone.
  const isLeftAlone = ({ path, unseen }: Move) =>
    unseen && [...ancestors(path), path].some((at) => isMark(present.get(at)))
  const outcomes = compose(chosen.map((moves) => moves.filter((move) => !isLeftAlone(move))))
  const written = writtenIn(outcomes)

  const changes: Array<Change> = []
  const conflicts: Array<BytePath> = []
  for (const [path, { expected, mayBeMissing, wanted, interrupted }] of outcomes) {
    const now = present.get(path)
    const differs = !same(now, wanted)
    if (differs) changes.push({ path, from: now, to: wanted })
    const asExpected = same(now, expected) || (mayBeMissing && now === undefined)
    if (interrupted || (differs && !asExpected)) conflicts.push(path)
  }
  for (const [path, now] of present) {
    if (outcomes.has(path) || !written.displaces(path)) continue
    changes.push({ path, from: now, to: undefined })
    conflicts.push(path)
  }

  const unsavable = [
    ...changes.flatMap(({ path, from }) => (isMark(from) ? path : [])),
    ...survey.reserved.filter((path) => written.reaches(path) || written.buries(path)),
  ]
  if (unsavable.length > 0) throw cannotSave(folder, unsavable)

  const changedByOthers = new Set(conflicts)
  const lastCopies = disappearances.flatMap(({ gone, mayHold }) => {
    const paths = changes.flatMap(({ path, from }) =>
      from && !changedByOthers.has(path) && mayHold(path, from) ? path : [],
    )
    return paths.length === 0 ? [] : { paths: paths.sort(), gone }
  })

  const edits = new Map(changes.map(({ path, to }) => [path, to]))
  return {
    saved,
    target: await edited(store, `${capturer.indexOf(folder)}.plan`, saved, edits, signal),
    files: changes.sort((a, b) => (a.path < b.path ? -1 : 1)).map(toFileChange),
    conflicts: [...new Set([...conflicts, ...lastCopies.flatMap(({ paths }) => paths)])].sort().map(toText),
    lastCopies: lastCopies.map(({ paths, gone }) => ({ paths: paths.map(toText), gone: gone.map(toText) })),
  }
}

const writtenIn = (outcomes: ReadonlyMap<BytePath, Outcome>) =>
  footprint([...outcomes].flatMap(([path, { wanted }]) => (wanted ? path : [])))

const narrowedTo =
  (paths: ReadonlySet<string>) =>
  (changes: ReadonlyArray<Move>): ReadonlyArray<Move> => {
    const isChosen = ({ path }: Change) => paths.has(toText(path))
    const written = footprint(changes.filter(isChosen).flatMap(({ path, to }) => (to ? path : [])))
    return changes.filter((change) => isChosen(change) || written.displaces(change.path))
  }

const edited = async (store: Store, index: string, base: string, edits: Edits, signal: AbortSignal) => {
  if (edits.size === 0) return base
  const clear = () => Promise.all([index, `${index}.lock`].map((path) => rm(path, { force: true })))
  await clear()
  try {
    await store.run(["read-tree", base], { index, signal })
    await store.run(["update-index", "-z", "--index-info"], { index, signal, input: indexInfo(edits) })
    return await store.writeTree(index, signal)
  } finally {
    await clear()
  }
}

const PATHS_SHOWN = 10

const cannotSave = (folder: string, paths: ReadonlyArray<BytePath>): SnapshotError => {
  const shown = paths.toSorted().slice(0, PATHS_SHOWN).map(toText).join(", ")
  const others = paths.length > PATHS_SHOWN ? ` and ${paths.length - PATHS_SHOWN} more` : ""
  return new SnapshotError({
    message: `Restoring ${folder} would destroy what no snapshot can hold, such as an oversized file or a repository. Move it away and try again: ${shown}${others}`,
  })
}
