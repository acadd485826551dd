import { type ItemBody, itemIdFor, runIdFor } from "@heddle/contracts"
import type { TurnFiles } from "../../domain/imports.ts"
import type { ProviderThreadChoice } from "../../domain/runs/progress.ts"
import type { ImportedItem, ImportedUsage, Importer, RunEnd, RunStart } from "../../provider/importer.ts"
import type { Image } from "../../provider/port.ts"
import { type Blob, makeBlob } from "../../store/log/blobs.ts"
import type { Draft } from "../../thread/draft.ts"
import { withBoundedOutput } from "../runs/output.ts"
import { hashOf } from "./sessions.ts"
import { type Ledger, priced } from "./usage.ts"

export interface RunSetting {
  readonly draft: Draft
  /** A part's own time if it has a valid one, or else that of the part before it. */
  readonly timeOf: (at: string | null) => string
  readonly price: Importer["price"]
  readonly conceal: <A>(value: A) => A
  readonly ledger: Ledger
}

export interface OpenRun {
  readonly item: (item: ImportedItem) => void
  readonly usage: (report: ImportedUsage) => void
  readonly end: (end: RunEnd, closing: Closing) => void
}

export interface Closing {
  readonly digest: string
  readonly notices: ReadonlyArray<ItemBody>
  readonly providerThread: ProviderThreadChoice | null
  /** Absent if the run has no snapshots. */
  readonly files?: TurnFiles | undefined
  /** When the thread got it, if it is to count as the thread's last activity. */
  readonly joinedAt?: string
}

/** A year of more than four digits would not sort as text, and other tools could not read it in an export. */
export const validTime = (at: string | null): string | null => {
  const time = new Date(at ?? Number.NaN)
  const year = time.getUTCFullYear()
  return year >= 0 && year <= 9999 ? time.toISOString() : null
}

/** A turn's first item is a message, and model APIs refuse an empty one. */
const NO_PROMPT = "[The agent went on without a message.]"

const attach = (threadId: string, images: ReadonlyArray<Image>) => {
  const blobs = images.map(({ mimeType, base64 }) => makeBlob(threadId, mimeType, Buffer.from(base64, "base64")))
  const attachments = blobs.map(({ id, mimeType, data }, index) => ({
    name: `image-${index + 1}.${mimeType.replace(/^.*\//, "")}`,
    mimeType,
    size: data.length,
    blobId: id,
  }))
  return { attachments, blobs }
}

const stored = (threadId: string, body: ImportedItem["body"]): { body: ItemBody; blobs: ReadonlyArray<Blob> } => {
  if (body.type !== "user_message") return withBoundedOutput(threadId, body)
  const { images, ...message } = body
  const { attachments, blobs } = attach(threadId, images)
  return { body: { ...message, attachments }, blobs }
}

/** Starts a run at the draft's head. */
export const openRun = (setting: RunSetting, { kind, prompt, ...start }: RunStart): OpenRun => {
  const { draft, timeOf, ledger } = setting
  const { id: threadId, runCount } = draft.thread()
  const runId = runIdFor(threadId, runCount + 1)
  const key = hashOf(start.key)
  const itemIds = new Map<string, string>()
  const unshown = new Set<string>()
  let editedFiles = false

  const { attachments, blobs } = attach(threadId, prompt?.images ?? [])
  const message = { text: prompt?.text ?? NO_PROMPT, inputIntent: prompt ? "turn_start" : "continuation", attachments }
  draft.take(timeOf(start.at), { type: "run_start", message: kind === "turn" ? message : null }, blobs)

  return {
    item: ({ at, status = "completed", key, parentKey, ...item }) => {
      const parentItemId = parentKey === undefined ? undefined : itemIds.get(parentKey)
      if (parentKey !== undefined && parentItemId === undefined) {
        throw new Error(`The session reader nested an item under "${parentKey}", which it has not given`)
      }
      const { body, blobs } = stored(threadId, setting.conceal(item.body))
      if (key !== undefined) itemIds.set(key, itemIdFor(runId, draft.thread().active?.itemCount ?? 0))
      const nested = { ...body, ...(parentItemId && { parentItemId }) }
      draft.take(timeOf(at), { type: "item", runId, status, body: nested }, blobs)
      editedFiles ||= body.type === "file_change" && status === "completed"
    },

    usage: (report) => {
      const spentIn = report.spentIn === undefined ? key : hashOf(report.spentIn)
      const fresh = ledger.add(spentIn, report.usage)
      if (fresh === null) return
      if (spentIn !== key) unshown.add(spentIn)
      // The time of work that is not shown says nothing of when the next part came.
      const at = spentIn === key ? timeOf(report.at) : (validTime(report.at) ?? timeOf(null))
      draft.take(at, { type: "usage", runId, usage: priced(report, fresh, setting.price) })
    },

    end: ({ outcome, cursor, error: failure, ...end }, { digest, notices, providerThread, files, joinedAt }) => {
      const at = timeOf(end.at)
      const how = { outcome, failure, position: cursor?.position ?? null }
      draft.take(at, { type: "run_end", runId, ...how, notices, providerThread, files, editedFiles })
      const totals = [...unshown].map((key) => ({ key, usage: ledger.totalOf(key) }))
      const counts = { usage: ledger.totalOf(key), ...(totals.length > 0 && { unshown: totals }) }
      draft.take(joinedAt ?? at, { type: "run_counted", counted: { runId, key, digest, ...counts } })
    },
  }
}
