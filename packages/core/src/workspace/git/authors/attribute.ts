import type { Stats } from "node:fs"
import { type BytePath, toText } from "../../../files/paths.ts"
import { isWithin } from "../../authors/author.ts"
import { type RunEvidence, slackOf } from "../../authors/evidence.ts"
import type { RunChange } from "../../Snapshots.ts"
import { compare, type Difference, filesIn } from "../compare.ts"
import type { Details, RunNotes } from "../details.ts"
import { toFileChange } from "../diff.ts"
import { diskFor } from "../direct.ts"
import type { Limits } from "../limits.ts"
import { changesRepository } from "../repository/moves.ts"
import { packOf } from "../repository/packs.ts"
import { disappearanceIn } from "../restore/leftOut.ts"
import { revise } from "../revise.ts"
import type { Store } from "../Store.ts"
import { isMark } from "../tree.ts"
import { changesInIgnored } from "./ignored.ts"
import { movedIn } from "./movedIn.ts"
import { nobodyElse, othersPart } from "./others.ts"
import { retrace } from "./retrace.ts"

/** How many ignored files and folders the end of a run looks at. A rollback looks at the rest. */
const IGNORED_BUDGET = 1000

/** Whether the run only talked, and nobody changed its folder. There is then nothing to attribute. */
export const isUneventful = ({ first, last, periods, edits = [], leftRunning = [] }: RunEvidence): boolean =>
  first.snapshot === last.snapshot &&
  edits.length + leftRunning.length === 0 &&
  periods?.every(({ kind }) => kind === "margin") === true

/**
 * Tells a run's own part of what changed while it ran. What others changed is written into its first snapshot, as if
 * it had happened before the run, so that everything which undoes, redoes or shows a run deals in two snapshots.
 */
export const attribute = async (
  store: Store,
  given: RunEvidence,
  limits: Limits,
  signal: AbortSignal,
): Promise<RunChange> => {
  const { snapshot, authors } = await retrace(store, given)
  const evidence = { ...given, first: { ...given.first, snapshot } }
  const { first, last } = evidence
  const whole = await compare(store, { from: first.snapshot, to: last.snapshot }, signal)
  const others =
    first.snapshot === last.snapshot ? nobodyElse : await othersPart(store, evidence, whole, authors, signal)
  const newFolder = (path: BytePath) => whole.to.layout?.folders.get(path)
  const start = await revise(store, first.snapshot, { ...others.revision, newFolder })
  const own = start === first.snapshot ? whole : await compare(store, { from: start, to: last.snapshot }, signal)

  const files = filesIn(own)
  const changed = new Set(files.map(({ path }) => path))
  const leftOut = await leftOutNotes(store, own, evidence, signal)
  const repository = last.sighting?.whole?.repository
  const { git: before } = own.from
  const { git: after } = own.to
  const movesGit = changesRepository(before, after)
  const pack =
    movesGit && repository && before && after
      ? await packOf(store, repository, before, after, limits, signal)
      : undefined
  const notes = withoutEmptyLists({
    ...leftOut,
    movedIn: movedIn(files, leftOut.ignored ?? [], evidence),
    leftRunning: evidence.leftRunning ?? [],
    disputed: others.disputed.filter((path) => changed.has(path)),
    presumed: others.presumed.filter((path) => changed.has(path)),
    ...(others.gitDisputed && { gitDisputed: true }),
    ...(pack === "too large" && { unpacked: true }),
  })

  const details: Details = {
    ...(Object.keys(notes).length > 0 && { notes }),
    ...(typeof pack === "object" && { pack: pack.id }),
  }
  const hasMore = own.folders.length > 0 || details.notes !== undefined || `${own.from.nested}` !== `${own.to.nested}`
  return {
    before: await revise(store, start, { details }),
    files: files.map(toFileChange),
    others: filesIn(whole).flatMap(({ path }) => (others.revision.files.has(path) ? toText(path) : [])),
    effects: movesGit ? "git" : hasMore ? "other" : null,
  }
}

const withoutEmptyLists = (notes: RunNotes): RunNotes =>
  Object.fromEntries(Object.entries(notes).filter(([, value]) => !Array.isArray(value) || value.length > 0))

/** What the run did to the files that no snapshot holds. */
const leftOutNotes = async (
  store: Store,
  own: Difference,
  { startedAt, first, last, periods }: RunEvidence,
  signal: AbortSignal,
): Promise<RunNotes> => {
  const whole = last.sighting?.whole
  const active = periods?.filter(({ kind }) => kind !== "margin") ?? [
    { kind: "call", from: startedAt, to: Date.now() } as const,
  ]
  if (whole === undefined || active.length === 0) return {}

  const gone = disappearanceIn(own.changes.map(({ path, from, to }) => ({ path, from: to, to: from }))).gone
  const paths = [...whole.ignored.keys(), ...whole.oversized]
  const hidden = own.changes.flatMap(({ path, from, to }) => (from && !isMark(from) && isMark(to) ? path : []))
  const isUnreadable = (path: BytePath) => !whole.ignored.has(path) && !whole.oversized.includes(path)
  const unreadable = hidden.filter(isUnreadable)
  if (paths.length === 0 && gone.length === 0) return { unreadable }
  const hasChanged = (stats: Stats): boolean =>
    stats.ctimeMs >= startedAt - slackOf(stats) / 2 && isWithin(active, stats.ctimeMs)
  const disk = diskFor(last.sighting?.folders.get(""), store.device)
  const { changed, unread } = await changesInIgnored(whole.root, paths, hasChanged, {
    disk,
    budget: IGNORED_BUDGET,
    signal,
  })

  const oversized = new Set([...whole.oversized, ...(first.sighting?.whole?.oversized ?? [])])
  const shrunk = own.changes.flatMap(({ path, from, to }) => (oversized.has(path) && isMark(from) && to ? path : []))
  const all = [...new Set([...changed, ...gone, ...shrunk])].sort()
  const from = Math.min(...active.map((period) => period.from))
  const to = Math.max(...active.map((period) => period.to))
  return {
    unreadable,
    ignored: all.filter((path) => !oversized.has(path)),
    tooLarge: all.filter((path) => oversized.has(path)),
    ...(unread.length > 0 && { unread: { folders: unread, from: Math.max(from, startedAt), to } }),
  }
}
