import { type ItemBody, itemIdFor, runIdFor } from "@heddle/contracts"
import type { ImportedItem, ImportedUsage, Importer, RunEnd, RunStart } from "../../provider/importer.ts"
import type { Image } from "../../provider/port.ts"
import { type Blob, makeBlob } from "../../store/log/blobs.ts"
import type { TurnFiles } from "../outside/files.ts"
import { withBoundedOutput } from "../runs/output.ts"
import type { Draft } from "./draft.ts"
import { hashOf } from "./identity.ts"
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
  readonly providerThreadId: string | null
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

/** Starts a run at the draft's head, with the events that a run of Heddle's own would have. */
export const openRun = (setting: RunSetting, { kind, prompt, ...start }: RunStart): OpenRun => {
  const { draft, timeOf, ledger } = setting
  const { id: threadId, runCount, head } = draft.thread()
  const ordinal = runCount + 1
  const runId = runIdFor(threadId, ordinal)
  const key = hashOf(start.key)
  const itemIds = new Map<string, string>()
  const unshown = new Set<string>()
  let changedFiles = false

  const { attachments, blobs } = attach(threadId, prompt?.images ?? [])
  const message = { text: prompt?.text ?? NO_PROMPT, inputIntent: prompt ? "turn_start" : "continuation", attachments }
  const asked = kind === "turn" ? { message } : { compaction: { strategy: "native" as const } }
  draft.add(timeOf(start.at), { type: "run.queued", data: { runId, ordinal, kind, ...asked } }, blobs)
  draft.add(timeOf(start.at), { type: "run.started", data: { runId, parentRunId: head?.runId ?? null } })

  const addItem = (at: string, body: ItemBody, status = "completed", blobs: ReadonlyArray<Blob> = []): string => {
    const itemId = itemIdFor(runId, draft.thread().active?.itemCount ?? 0)
    draft.add(at, { type: "item.added", data: { runId, itemId, status, body } }, blobs)
    return itemId
  }

  return {
    item: ({ at, status = "completed", key, parentKey, ...item }) => {
      const parentItemId = parentKey === undefined ? undefined : itemIds.get(parentKey)
      if (parentKey !== undefined && parentItemId === undefined) {
        throw new Error(`The session reader nested an item under "${parentKey}", which it has not given`)
      }
      const { body, blobs } = stored(threadId, setting.conceal(item.body))
      const itemId = addItem(timeOf(at), { ...body, ...(parentItemId && { parentItemId }) }, status, blobs)
      if (key !== undefined) itemIds.set(key, itemId)
      changedFiles ||= body.type === "file_change" && status === "completed"
    },

    usage: (report) => {
      const spentIn = report.spentIn === undefined ? key : hashOf(report.spentIn)
      const fresh = ledger.add(spentIn, report.usage)
      if (fresh === null) return
      if (spentIn !== key) unshown.add(spentIn)
      // The time of work that is not shown says nothing of when the next part came.
      const at = spentIn === key ? timeOf(report.at) : (validTime(report.at) ?? timeOf(null))
      draft.add(at, { type: "usage.recorded", data: { runId, ...priced(report, fresh, setting.price) } })
    },

    end: ({ outcome, cursor, ...end }, { digest, notices, providerThreadId, files, joinedAt }) => {
      const at = timeOf(end.at)
      const error = outcome === "failed" ? { _tag: "ProviderFailed", message: end.error ?? "The turn failed." } : null
      for (const notice of notices) addItem(at, notice)
      if (error !== null) addItem(at, { type: "error", tag: error._tag, text: error.message })
      if (files !== undefined) {
        const { worktreePath } = draft.thread().settings
        const found = { worktreePath, snapshot: files.before, ...(files.folder && { folder: files.folder }) }
        draft.add(at, { type: "run.baselined", data: { runId, ...found } })
      }
      if (providerThreadId !== null) draft.add(at, { type: "run.attached", data: { runId, providerThreadId } })
      // With no snapshot, a rollback over a turn that edited files must say that it cannot restore them.
      const left = files
        ? { snapshot: files.after, files: files.files, ...(files.effects && { effects: files.effects }) }
        : { snapshot: null, files: changedFiles ? null : [] }
      draft.add(at, { type: "run.ended", data: { runId, outcome, error, position: cursor?.position ?? null, ...left } })
      const totals = [...unshown].map((key) => ({ key, usage: ledger.totalOf(key) }))
      const counts = { usage: ledger.totalOf(key), ...(totals.length > 0 && { unshown: totals }) }
      draft.add(joinedAt ?? at, { type: "run.imported", data: { runId, key, digest, ...counts } })
    },
  }
}
