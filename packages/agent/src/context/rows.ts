import type { Item, StorageFailed } from "@heddle/contracts"
import { type History, type Prompt, readBack, replacesHistory } from "@heddle/core"
import * as Effect from "effect/Effect"
import {
  type CompactionRecord,
  isNativeRecord,
  type NativeRecord,
  type OmissionRecord,
  type PartRecord,
} from "./records.ts"

/** An item on the thread's path, with all that it takes to put it in a request. */
export interface Row {
  readonly position: number
  readonly item: Item
  readonly record: NativeRecord | null
  /** Of a user's message, with its attachments read. */
  readonly prompt: Prompt | null
}

export const partOf = ({ record }: Row): PartRecord | null => (record !== null && "reply" in record ? record : null)

export const compactionOf = ({ record }: Row): CompactionRecord | null =>
  record !== null && "keptFrom" in record ? record : null

export const prunedBeforeOf = ({ record }: Row): number | null =>
  record !== null && "prunedBefore" in record ? record.prunedBefore : null

export const omissionOf = ({ record }: Row): OmissionRecord | null =>
  record !== null && "refusedBy" in record ? record : null

/** A message that a person wrote. */
export const opensTurn = ({ item }: Row): boolean => item.type === "user_message" && item.synthetic !== true

/** The rows of a path that a request can depend on: those from the newest summary's cut up to `length`. */
export interface Window {
  readonly rows: ReadonlyArray<Row>
  readonly length: number
}

export const emptyWindow: Window = { rows: [], length: 0 }

export const rowOf = ({ position, item }: { readonly position: number; readonly item: Item }): Row => {
  if (replacesHistory(item)) return { position, item, record: { keptFrom: position, mediaBefore: 0 }, prompt: null }
  const native = "native" in item ? item.native : undefined
  return { position, item, record: isNativeRecord(native) ? native : null, prompt: null }
}

/** Reads what the path has gained, newest first, and stops at a summary: older history costs nothing. */
export const extendWindow = (window: Window, history: History): Effect.Effect<Window, StorageFailed> =>
  Effect.gen(function* () {
    const length = yield* history.length
    if (length === window.length) return window
    const newestFirst: Array<Row> = []
    let keptFrom: number | null = null
    yield* readBack(history, { start: window.length, end: length }, (read) => {
      const row = rowOf(read)
      newestFirst.push(row)
      keptFrom ??= compactionOf(row)?.keptFrom ?? null
      return keptFrom === null || row.position > keptFrom
    })

    const isKept = (row: Row): boolean => row.position >= (keptFrom ?? 0)
    const added = yield* Effect.forEach(newestFirst.reverse().filter(isKept), (row) =>
      row.item.type === "user_message"
        ? Effect.map(history.prompt(row.item), (prompt) => ({ ...row, prompt }))
        : Effect.succeed(row),
    )
    const earlier = keptFrom === null ? window.rows : window.rows.filter(isKept)
    return { rows: earlier.concat(added), length }
  })

/** For several passes over a path while nothing is added to it. */
export const readingOnce = (history: History): History => {
  const pages = new Map<string, Effect.Effect.Success<ReturnType<History["read"]>>>()
  const read: History["read"] = (span) =>
    Effect.gen(function* () {
      const key = `${span.start}-${span.end}`
      const page = pages.get(key) ?? (yield* history.read(span))
      pages.set(key, page)
      return page
    })
  return { ...history, read }
}
