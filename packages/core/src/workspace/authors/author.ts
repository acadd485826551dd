import { ancestors, type BytePath } from "../../files/paths.ts"
import { changedSince, type Period, type Sighting, slackOf } from "./evidence.ts"

/** Who made a change. `presumed` is the run, for want of anything against it. `disputed` may be anybody. */
export type Author = "run" | "presumed" | "disputed" | "other"

/** The time between two captures, and what the later one saw. */
export interface Interval {
  readonly since: number
  readonly sighting: Sighting
  readonly periods: ReadonlyArray<Period>
}

const kindsWithin = (periods: ReadonlyArray<Period>, from: number, to: number): ReadonlyArray<Period["kind"]> =>
  periods.flatMap((period) => (period.from <= to && from <= period.to ? period.kind : []))

/** A change that the earlier capture did not see came after its start, whatever the file's coarser clock says. */
const authorAt = ({ since, periods }: Interval, time: number): Author => {
  const from = Math.max(since + 1, Math.floor(time))
  const kinds = kindsWithin(periods, from, time % 1000 === 0 ? from + slackOf({ ctimeMs: time }) : from)
  if (kinds.includes("call") || kinds.includes("margin")) return "run"
  if (kinds.includes("doubt")) return "disputed"
  return kinds.includes("command") ? "presumed" : "other"
}

/** Whether a call came before the time, so that the path may have changed once in it and again afterwards. */
const followsCall = ({ since, periods }: Interval, time: number): boolean =>
  kindsWithin(periods, since + 1, time).includes("call")

/** For a change that has no time of its own, only a latest possible one. */
const authorUpTo = (interval: Interval, time: number): Author => {
  const author = authorAt(interval, time)
  if (followsCall(interval, time)) return "run"
  if (author !== "other") return author
  const earlier = kindsWithin(interval.periods, interval.since + 1, time)
  return earlier.includes("doubt") ? "disputed" : earlier.includes("command") ? "presumed" : "other"
}

/** What was removed, or came with its folder, is dated by the nearest folder that has changed. */
const authorByFolder = (interval: Interval, folders: ReadonlyArray<BytePath>): Author => {
  const { since, sighting } = interval
  const changed = ["", ...folders]
    .flatMap((path) => sighting.folders.get(path) ?? [])
    .findLast((facts) => changedSince(facts, since))
  return authorUpTo(interval, changed?.ctimeMs ?? sighting.at)
}

export const authorOfFile = (interval: Interval, path: BytePath, isNew: boolean): Author => {
  const facts = interval.sighting.files.get(path)
  if (facts === undefined || !changedSince(facts, interval.since)) return authorByFolder(interval, ancestors(path))
  const last = authorAt(interval, facts.ctimeMs)
  const wasBorn = isNew && facts.birthtimeMs > interval.since + slackOf(facts)
  const first = wasBorn ? authorAt(interval, facts.birthtimeMs) : undefined
  if (last !== "other") return first === "other" ? "disputed" : last
  if (first !== undefined) return first === "other" ? "other" : "disputed"
  return followsCall(interval, facts.ctimeMs) ? "disputed" : "other"
}

export const authorOfFolder = (interval: Interval, path: BytePath, isNew: boolean): Author => {
  const facts = interval.sighting.folders.get(path)
  const wasBorn = isNew && facts !== undefined && facts.birthtimeMs > interval.since
  return wasBorn ? authorAt(interval, facts.birthtimeMs) : authorByFolder(interval, [...ancestors(path), path])
}

export const authorOfGit = (interval: Interval): Author => {
  const { gitChangedAt, at } = interval.sighting
  return authorUpTo(interval, changedSince({ ctimeMs: gitChangedAt }, interval.since) ? gitChangedAt : at)
}

export const isWithin = (periods: ReadonlyArray<Period>, time: number): boolean =>
  kindsWithin(periods, time, time + slackOf({ ctimeMs: time })).length > 0
