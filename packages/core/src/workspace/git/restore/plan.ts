/** Plans the files of a restore: what each path becomes, and where that conflicts with the folder as it is. */
import { ancestors, type BytePath, toText } from "../../../files/paths.ts"
import { type PlanOptions, type RestorePlan, SnapshotError, type Step } from "../../Snapshots.ts"
import type { Captured, Capturer } from "../capture/Capturer.ts"
import { compareEach, contentsOf, type Difference } from "../compare.ts"
import { type Change, toFileChange, withoutMarks } from "../diff.ts"
import { mergeEntry, permissionsAfter } from "../merge.ts"
import { revise } from "../revise.ts"
import type { Store } from "../Store.ts"
import { type Entry, identical, isFile, isMark, same, withPermissions } from "../tree.ts"
import { compose, disappearanceIn, footprint, type Move, movesOf, type Outcome } from "./compose.ts"

/** The files that the runs moved in, and those that later runs may have moved them on to. `undone` is newest first. */
const holdersOfMovedIn = (undone: ReadonlyArray<Difference>): ReadonlySet<BytePath> => {
  const holders = new Set<BytePath>()
  for (const { changes, to } of undone.toReversed()) {
    const undo = holders.size === 0 ? [] : withoutMarks(changes)
    if (undo.some(({ path, from }) => from === undefined && holders.has(path))) {
      for (const change of undo) if (change.to === undefined) holders.add(change.path)
    }
    for (const path of to.notes?.movedIn ?? []) holders.add(path)
  }
  return holders
}

/** Which of a restore's changes may take away the only copy of something that no snapshot held before the runs. */
const lastCopiesAmong = (
  changes: ReadonlyArray<Change>,
  undone: ReadonlyArray<Difference>,
): NonNullable<RestorePlan["lastCopies"]> => {
  const pathsWhere = (holds: (change: Change) => boolean): ReadonlyArray<string> =>
    changes.flatMap((change) => (holds(change) ? toText(change.path) : []))
  const vanished = undone
    .map((difference) => disappearanceIn(difference.changes))
    .filter(({ gone }) => gone.length > 0)
    .map(({ gone, mayHold }) => ({
      paths: pathsWhere(({ path, from }) => from !== undefined && mayHold(path, from)),
      gone: gone.map(toText),
    }))
  const explained = new Set(vanished.flatMap(({ paths }) => paths))
  const holders = holdersOfMovedIn(undone)
  const others = pathsWhere(
    ({ path, from, to }) =>
      holders.has(path) && from !== undefined && from.id !== to?.id && !explained.has(toText(path)),
  )
  return [...vanished, { paths: others, gone: [] }].filter(({ paths }) => paths.length > 0)
}

/** A step, with what differs between its snapshots. */
export interface ComparedStep extends Difference {
  readonly step: Step
}

/** The plan for the files, and what it was made from. */
export interface FilePlan {
  readonly plan: RestorePlan
  readonly steps: ReadonlyArray<ComparedStep>
  readonly captured: Captured
}

export const planFiles = async (
  { store, capturer }: { readonly store: Store; readonly capturer: Capturer },
  folder: string,
  requested: ReadonlyArray<Step>,
  { only, rollback }: PlanOptions,
  signal: AbortSignal,
): Promise<FilePlan> => {
  const differences = await compareEach(store, requested, signal)
  const steps = differences.flatMap((difference, at) => (requested[at] ? { ...difference, step: requested[at] } : []))
  const narrow = only === undefined ? (moves: ReadonlyArray<Move>) => moves : narrowedTo(new Set(only))
  const chosen = steps.map(({ step, changes }) => narrow(step.redo ? withoutMarks(changes) : movesOf(changes)))
  const utmost = compose(chosen)
  const touched = footprint([...utmost.keys()])
  const mayWrite = writtenIn(utmost)

  // Ignored files that are in the way are captured this once, so that `saved` can bring them back.
  const inTheWay = (path: BytePath) => touched.reaches(path) || mayWrite.buries(path)
  const captured = await capturer.capture(folder, signal, inTheWay)
  const { snapshot: saved, survey } = captured
  const present = await contentsOf(store, saved, signal)

  // What was left out then and cannot be captured even now, such as a file that outgrew the limit, is left alone.
  const isLeftAlone = ({ path, unseen }: Move) =>
    unseen && [...ancestors(path), path].some((at) => isMark(present.get(at)))
  const leavesAny = chosen.some((moves) => moves.some(isLeftAlone))
  const outcomes = leavesAny ? compose(chosen.map((moves) => moves.filter((move) => !isLeftAlone(move)))) : utmost
  const written = leavesAny ? writtenIn(outcomes) : mayWrite

  const targets = new Map<BytePath, Entry | undefined>()
  const conflicts = new Set<BytePath>()
  for (const [path, { expected, mayBeMissing, wanted, interrupted, moves }] of outcomes) {
    const now = present.get(path)
    targets.set(path, wanted)
    if (!interrupted && (same(now, expected) || same(now, wanted) || (mayBeMissing && now === undefined))) continue
    const merged = rollback && moves ? await mergeEntry(store, moves, now, signal) : "in_use"
    if (typeof merged === "string") conflicts.add(path)
    else targets.set(path, merged)
  }
  for (const path of present.keys()) {
    if (outcomes.has(path) || !written.displaces(path)) continue
    targets.set(path, undefined)
    conflicts.add(path)
  }
  const moves = steps.map(({ permissions }, at) => [...(chosen[at] ?? []), ...narrow(permissions)])
  const changes = changesTo(targets, present, moves.flat())

  const unsavable = [
    ...changes.flatMap(({ path, from }) => (isMark(from) ? path : [])),
    ...survey.reserved.filter((path) => written.reaches(path) || written.buries(path)),
  ]
  if (unsavable.length > 0) throw cannotSave(folder, unsavable)

  const undisputed = changes.filter(({ path }) => !conflicts.has(path))
  const undone = steps.filter(({ step }) => !step.redo)
  const lastCopies = lastCopiesAmong(undisputed, undone)
  const noted = (kind: "disputed" | "presumed"): ReadonlyArray<string> => {
    const paths = new Set(undone.flatMap(({ to }) => to.notes?.[kind] ?? []))
    return undisputed.flatMap(({ path }) => (paths.has(path) ? toText(path) : []))
  }
  const disputed = noted("disputed")

  const above = new Set(only === undefined ? [] : changes.flatMap(({ path }) => ancestors(path)))
  const target = await revise(store, saved, {
    files: new Map(changes.map(({ path, to }) => [path, to])),
    folders: steps.flatMap(({ folders }) => folders.filter(({ path }) => only === undefined || above.has(path))),
    newFolder: (path) => steps.findLast(({ to }) => to.layout?.folders.has(path))?.to.layout?.folders.get(path),
    reserved: survey.reserved,
  })
  const all = [...Array.from(conflicts, toText), ...disputed, ...lastCopies.flatMap(({ paths }) => paths)]
  const files = changes.map(toFileChange)
  const plan = {
    saved,
    target,
    files,
    conflicts: [...new Set(all)].sort(),
    lastCopies,
    disputed,
    presumed: noted("presumed"),
  }
  return { plan, steps, captured }
}

/** What must be written for the paths to hold their targets, with the permissions that the moves leave them. Sorted. */
const changesTo = (
  targets: ReadonlyMap<BytePath, Entry | undefined>,
  present: ReadonlyMap<BytePath, Entry>,
  moves: ReadonlyArray<Move>,
): ReadonlyArray<Change> => {
  const permissions = new Map<BytePath, number | undefined>()
  for (const move of moves) {
    const { path } = move
    permissions.set(
      path,
      permissionsAfter(permissions.has(path) ? permissions.get(path) : present.get(path)?.permissions, move),
    )
  }
  const changes: Array<Change> = []
  for (const path of new Set([...targets.keys(), ...permissions.keys()])) {
    const from = present.get(path)
    if (!targets.has(path) && !isFile(from)) continue
    const content = targets.has(path) ? targets.get(path) : from
    const to = content && withPermissions(content, permissions.get(path) ?? from?.permissions)
    if (!identical(from, to)) changes.push({ path, from, to })
  }
  return changes.sort((a, b) => (a.path < b.path ? -1 : 1))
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

const PATHS_SHOWN = 10

const cannotSave = (folder: string, paths: ReadonlyArray<BytePath>): SnapshotError => {
  const shown = paths.toSorted().slice(0, PATHS_SHOWN).map(toText).join(", ")
  const others = paths.length > PATHS_SHOWN ? ` and ${paths.length - PATHS_SHOWN} more` : ""
  return new SnapshotError({
    message: `Restoring ${folder} would destroy what no snapshot can hold, such as an oversized file or a repository. Move it away and try again: ${shown}${others}`,
  })
}
