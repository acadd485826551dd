/** A thread's history as plain messages for a session that lacks it, abridged if it does not fit the budget. */
import type { Item, StorageFailed } from "@heddle/contracts"
import * as Effect from "effect/Effect"
import type { Span } from "../projection/items.ts"
import { filesOf, pointOf, selectionOf } from "../projection/runs.ts"
import type { RunRow } from "../projection/tables.ts"
import type { PortableHistory, PortableLimits, PortableMessage } from "../provider/port.ts"
import type { Query, Transaction } from "../store/Database.ts"
import { newestCompactingRun, readRun, requireRun } from "../store/views/tree.ts"
import type { Budgets } from "./budget.ts"
import { withMerges } from "./merges.ts"
import {
  clip,
  fromUser,
  isReply,
  messageOf,
  replacesHistory,
  sizeOf,
  summaryIn,
  summaryText,
  unansweredMark,
  withoutImages,
} from "./messages.ts"
import { type Path, pathTo, readBack } from "./path.ts"

// What a history that is too long keeps of its past. Each is found in a bounded number of steps.

const MOST_COMPACTIONS = 16
const MOST_CHANGING_RUNS = 200
const OPENING_ROWS = 50

interface Summary {
  readonly position: number
  readonly text: string
}

/** Compactions whose provider kept the summary to itself are passed over. */
const newestSummary = (read: Transaction, path: Path, tip: RunRow): Effect.Effect<Summary | null, StorageFailed> =>
  Effect.gen(function* () {
    const found: Array<Summary> = []
    let from: RunRow | null = tip
    for (let tries = 0; tries < MOST_COMPACTIONS && from !== null && found.length === 0; tries += 1) {
      const run: RunRow | null = yield* read(newestCompactingRun(from))
      if (run === null) break
      yield* readBack(path, { start: run.first_position, end: run.row_count }, ({ position, item }) => {
        const text = summaryIn(item)
        if (text !== null) found.push({ position, text })
        return text === null
      })
      from = run.parent_id === null ? null : yield* read(requireRun(run.parent_id))
    }
    return found[0] ?? null
  })

/** The first message from the user among the few rows from `start` on. */
const requestFrom = (
  path: Path,
  start: number,
  end: number,
): Effect.Effect<{ readonly position: number; readonly message: PortableMessage } | null, StorageFailed> =>
  Effect.gen(function* () {
    const rows = yield* path.read({ start, end: Math.min(end, start + OPENING_ROWS) })
    const row = rows.find(({ item }) => item.type === "user_message")
    const message = row === undefined ? null : yield* messageOf(path, row.item)
    if (row === undefined || message === null) return null
    const merged = withMerges(rows.map(({ item }) => item))
    const mark = rows.some(({ item }) => item.runId === row.item.runId && isReply(item)) ? {} : unansweredMark(row.item)
    return { position: row.position, message: { ...message, ...merged(row.item.id, message), ...mark } }
  })

/** The newest change to each path, newest first, as checkpoints saw them. Runs that changed nothing are not visited. */
const changedFiles = (tip: RunRow): Query<ReadonlyMap<string, string>> =>
  Effect.gen(function* () {
    const kinds = new Map<string, string>()
    let runId = pointOf(tip).head.filesAt
    for (let visited = 0; visited < MOST_CHANGING_RUNS && runId !== null; visited += 1) {
      const run: RunRow | null = yield* readRun(runId)
      if (run === null) break
      for (const { path, kind } of filesOf(run)) if (!kinds.has(path)) kinds.set(path, kind)
      runId = run.files_parent_id
    }
    return kinds
  })

interface Told {
  readonly position: number
  readonly message: PortableMessage
  readonly imagesLeftOut: boolean
}

interface Recent {
  /** Oldest first. */
  readonly told: ReadonlyArray<Told>
  /** What ended the reading. A `summary` replaces all before it, and is the first message. */
  readonly reached: "start" | "summary" | "budget"
}

/** For items that are read newest first: a turn's merges stand after its message, and are told as part of it. */
const messagesNewestFirst = (path: Path): ((item: Item) => Effect.Effect<PortableMessage | null, StorageFailed>) => {
  let handoffs: Array<Item> = []
  let repliedIn: Item["runId"] = null
  return (item) => {
    if (isReply(item)) repliedIn = item.runId
    const mark = repliedIn === item.runId ? {} : unansweredMark(item)
    if (handoffs[0]?.runId !== item.runId) handoffs = []
    if (item.type === "handoff") handoffs.unshift(item)
    const merged = withMerges(handoffs)
    return Effect.map(
      messageOf(path, item),
      (message) => message && { ...message, ...merged(item.id, message), ...mark },
    )
  }
}

/** The newest messages of a span that fit the budget, after `shorten` has been applied to each. */
const readRecent = (
  path: Path,
  span: Span,
  { budget, takesImages }: PortableLimits,
  shorten: (message: PortableMessage) => PortableMessage = (message) => message,
): Effect.Effect<Recent, StorageFailed> =>
  Effect.gen(function* () {
    const told: Array<Told> = []
    let reached: Recent["reached"] = "start"
    let left = budget
    const tell = messagesNewestFirst(path)
    yield* readBack(path, span, ({ position, item }) =>
      Effect.map(tell(item), (whole) => {
        if (whole === null) return true
        const message = shorten(takesImages ? whole : withoutImages(whole))
        left -= sizeOf([message])
        if (left >= 0) told.push({ position, message, imagesLeftOut: !takesImages && whole.images.length > 0 })
        if (left < 0) reached = "budget"
        else if (replacesHistory(item)) reached = "summary"
        return reached === "start"
      }),
    )
    return { told: told.reverse(), reached }
  })

/** The most of the budget that each part may take. Recent turns get all that is left. */
const SHARE = { request: 1 / 8, summary: 1 / 4, files: 1 / 16, recentMessage: 1 / 5 }

const GAP = "[Part of this conversation was left out here, to fit the context window. Its most recent messages follow.]"

const within = (message: PortableMessage, size: number): PortableMessage => {
  if (sizeOf([message]) <= size) return message
  const lighter = sizeOf([{ ...message, text: "" }]) > size / 2 ? withoutImages(message) : message
  return { ...lighter, text: clip(lighter.text, Math.max(0, size - sizeOf([{ ...lighter, text: "" }]))) }
}

const listOf = (files: ReadonlyMap<string, string>, size: number): string => {
  const lines = ["Files changed so far, newest first:"]
  let left = size
  for (const [path, kind] of files) {
    const line = `${kind} ${JSON.stringify(path)}`
    left -= line.length + 1
    if (left < 0) return [...lines, "and more"].join("\n")
    lines.push(line)
  }
  return lines.join("\n")
}

/** A history that does not fit: its first request, newest summary and changed files, and then its most recent turns. */
const abridge = (
  read: Transaction,
  tip: RunRow,
  { budget, takesImages }: PortableLimits,
): Effect.Effect<PortableHistory, StorageFailed> =>
  Effect.gen(function* () {
    const path = pathTo(read, tip.id)
    const end = tip.row_count
    const brief = (message: PortableMessage) => within(withoutImages(message), budget * SHARE.request)
    const first = yield* requestFrom(path, 0, end)
    const last = yield* requestFrom(path, tip.first_position, end)
    const summary = yield* newestSummary(read, path, tip)
    const files = yield* read(changedFiles(tip))

    const opening = first === null ? [] : [brief(first.message)]
    const bridge = [
      ...(summary === null ? [] : [summaryText(clip(summary.text, budget * SHARE.summary))]),
      ...(files.size === 0 ? [] : [listOf(files, budget * SHARE.files)]),
      GAP,
    ]
    const head = [...opening, fromUser(bridge.join("\n\n"))]
    const lastRequest = last === null || last.position === first?.position ? [] : [brief(last.message)]

    const limits = { budget: budget - sizeOf([...head, ...lastRequest]), takesImages }
    const span = { start: (first?.position ?? -1) + 1, end }
    const recent = yield* readRecent(path, span, limits, (message) => within(message, budget * SHARE.recentMessage))
    const told = recent.reached === "summary" ? recent.told.slice(1) : recent.told
    // A turn is kept whole or not at all, except the last: that keeps its request and as much of its end as fits.
    const turnAt = recent.reached === "budget" ? told.findIndex(({ message }) => message.role === "user") : 0
    const kept = told.slice(Math.max(0, turnAt))

    const parts = [
      ...(first === null ? [] : ["the first request"]),
      ...(summary === null ? [] : [`the summary at position ${summary.position}`]),
      ...(files.size === 0 ? [] : ["a list of the files changed"]),
      ...(turnAt === -1 && lastRequest.length > 0 ? ["the last request"] : []),
      `the messages from position ${kept[0]?.position ?? end} on`,
    ]
    return {
      messages: [...head, ...(turnAt === -1 ? lastRequest : []), ...kept.map(({ message }) => message)],
      abridged: `The history was too long for the model's window. It was given ${new Intl.ListFormat("en").format(parts)}, with very long ones shortened. The rest was left out.`,
      imagesLeftOut: kept.some(({ imagesLeftOut }) => imagesLeftOut),
    }
  })

export const NO_HISTORY: PortableHistory = { messages: [], abridged: null, imagesLeftOut: false }

const whole = ({ told }: Recent): PortableHistory => ({
  messages: told.map(({ message }) => message),
  abridged: null,
  imagesLeftOut: told.some(({ imagesLeftOut }) => imagesLeftOut),
})

/** The path up to an ended run, for a new session. What is read is bounded by the budget, and not by the path. */
export const portableHistory = (
  read: Transaction,
  tip: RunRow,
  limits: PortableLimits,
): Effect.Effect<PortableHistory, StorageFailed> =>
  Effect.flatMap(readRecent(pathTo(read, tip.id), { start: 0, end: tip.row_count }, limits), (recent) =>
    recent.reached === "budget" ? abridge(read, tip, limits) : Effect.succeed(whole(recent)),
  )

/** Whether the session that ended with `run` holds at most `size`, judging by the log since it last compacted. */
const holdsAtMost = (read: Transaction, run: RunRow, size: number): Effect.Effect<boolean, StorageFailed> =>
  Effect.gen(function* () {
    const path = pathTo(read, run.id)
    const tell = messagesNewestFirst(path)
    let left = size
    yield* readBack(path, { start: 0, end: run.row_count }, ({ item }) =>
      Effect.gen(function* () {
        const message = yield* tell(item)
        if (message !== null) left -= sizeOf([message])
        if (left < 0 || replacesHistory(item)) return false
        if (item.type !== "compaction" || item.status !== "completed" || item.runId === null) return true
        if (selectionOf(yield* read(requireRun(item.runId)))?.instanceId !== selectionOf(run)?.instanceId) return true
        left -= item.summary?.length ?? 0
        return false
      }),
    )
    return left >= 0
  })

/** What a native session that ended with `since` lacks up to `tip`, or why that session cannot go on. */
export const missedHistory = (
  read: Transaction,
  since: RunRow,
  tip: RunRow,
  budgets: Budgets,
  takesImages: boolean,
): Effect.Effect<PortableHistory | "compacted" | "too_long", StorageFailed> =>
  Effect.gen(function* () {
    const span = { start: since.row_count, end: tip.row_count }
    const recent = yield* readRecent(pathTo(read, tip.id), span, { budget: budgets.seed, takesImages })
    if (recent.reached !== "start") return recent.reached === "summary" ? "compacted" : "too_long"
    const missed = whole(recent)
    const size = sizeOf(missed.messages)
    return size <= budgets.slight || (yield* holdsAtMost(read, since, budgets.session - size)) ? missed : "too_long"
  })
