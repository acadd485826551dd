/** Turns the parts of another program's session into the steps of a draft: runs, items, usage and bad lines. */
import {
  addTokenUsage,
  type ImportReport,
  type ItemBody,
  itemIdFor,
  runIdFor,
  type TokenUsage,
  tokenUsage,
} from "@heddle/contracts"
import type { TurnFiles } from "../../domain/imports.ts"
import { openedIfNew, type ProviderThreadChoice } from "../../domain/runs/progress.ts"
import type { Usage } from "../../domain/spend.ts"
import type { ImportedItem, ImportedUsage, Importer, RunEnd, RunStart, SessionPart } from "../../provider/importer.ts"
import type { Image } from "../../provider/port.ts"
import { usageLess } from "../../provider/tokens.ts"
import { type Blob, makeBlob } from "../../store/log/blobs.ts"
import type { Draft } from "../../thread/draft.ts"
import { withBoundedOutput } from "../runs/output.ts"
import { digestWith, type HomeInstance, hashOf } from "./sessions.ts"

type Problem = ImportReport["problems"][number]

/** A file may be bad throughout, so past this many they are only counted. */
const MAX_LISTED = 100
const MAX_MESSAGE = 300

/** Collects bad lines for the answer, and for the thread those after `toldUpTo`, which an earlier import showed. */
export const makeProblems = (toldUpTo: number) => {
  const listed: Array<Problem> = []
  let count = 0
  let lastLine = toldUpTo
  let untold = { lines: [] as string[], more: 0 }

  return {
    add: ({ line, ...problem }: Problem): void => {
      const message = problem.message.slice(0, MAX_MESSAGE)
      count += 1
      if (listed.length < MAX_LISTED) listed.push({ line, message })
      if (line <= toldUpTo) return
      if (untold.lines.length < MAX_LISTED) untold.lines.push(`Line ${line}: ${message}`)
      else untold.more += 1
      lastLine = Math.max(lastLine, line)
    },

    /** A notice of those that came since the last call, if any did. */
    takeNotices: (): ReadonlyArray<ItemBody> => {
      const { lines, more } = untold
      untold = { lines: [], more: 0 }
      if (lines.length === 0) return []
      const text = ["Part of the file could not be imported.", ...lines, ...(more > 0 ? [`And ${more} more.`] : [])]
      return [{ type: "notice", code: "import_problems", text: text.join("\n") }]
    },

    summary: () => ({ problems: listed, problemCount: count, lastLine }),
  }
}

type Problems = ReturnType<typeof makeProblems>

const PICO_PER_USD = 1e12

/** Counts each token once. `counted` is what earlier imports have counted under each key, since a run may have grown. */
export const makeLedger = (counted: ReadonlyMap<string, TokenUsage>) => {
  const reported = new Map<string, TokenUsage>()
  const under = (totals: ReadonlyMap<string, TokenUsage>, key: string) => totals.get(key) ?? tokenUsage({})
  return {
    /** Gives the part of the usage that is new, or null if it has all been counted. */
    add: (key: string, usage: TokenUsage): TokenUsage | null => {
      const fresh = usageLess(usage, usageLess(under(counted, key), under(reported, key)))
      reported.set(key, addTokenUsage(under(reported, key), usage))
      return fresh.total === 0 && under(counted, key).total > 0 ? null : fresh
    },
    totalOf: (key: string): TokenUsage =>
      addTokenUsage(under(counted, key), usageLess(under(reported, key), under(counted, key))),
  }
}

type Ledger = ReturnType<typeof makeLedger>

/** Prices the part of a report that no earlier import has counted. The file's own figure goes before a list price. */
const priced = (
  { model, usage: whole, isEstimate, costUsd }: ImportedUsage,
  usage: TokenUsage,
  price: Importer["price"],
): Usage => {
  const stated = (costUsd ?? Number.NaN) * PICO_PER_USD * (whole.total === 0 ? 1 : usage.total / whole.total)
  if (Number.isFinite(stated) && stated >= 0) {
    return { model, usage, costPicoUsd: String(BigInt(Math.round(stated))), estimated: false }
  }
  const listed = model === null ? null : price(model, usage)
  const costPicoUsd = listed === null ? null : String(listed)
  return isEstimate
    ? { model, usage: tokenUsage({}), costPicoUsd, estimated: true, estimatedTokens: usage.total }
    : { model, usage, costPicoUsd, estimated: listed !== null }
}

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

interface Closing {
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

export interface Transcription extends Pick<RunSetting, "price" | "conceal"> {
  readonly draft: Draft
  readonly home: HomeInstance
  readonly problems: Problems
  /** For parts that come before any with a time. */
  readonly startedAt: string
  /** How many runs to pass over, which the thread has already. */
  readonly shared: number
  readonly counted: ReadonlyMap<string, TokenUsage>
}

/** Turns a session's runs into the steps of a draft. */
export const makeTranscriber = ({ home, problems, shared, startedAt, counted, ...rest }: Transcription) => {
  const { draft } = rest
  const providerThreads = new Map<string, string>()
  const ledger = makeLedger(counted)
  /** Usage that came with a run which the thread has already, and that may not have been counted with it. */
  const owed: Array<ImportedUsage> = []
  let omissions = 0
  let time = startedAt
  let digest = ""
  let runsSeen = 0
  let items = 0
  let run: OpenRun | null = null
  /** An end waits for the next start, so that a torn last line is still told inside a run. */
  let ending: RunEnd | null = null

  const timeOf = (at: string | null): string => {
    time = validTime(at) ?? time
    return time
  }

  /** The first run with a cursor in a native session opens its provider thread. */
  const providerThreadFor = (nativeId: string): ProviderThreadChoice => {
    const known = providerThreads.get(nativeId)
    if (known !== undefined) return known
    const fresh = { ...home, nativeId, rewinds: false, imported: true, forkedFromProviderThreadId: null }
    providerThreads.set(nativeId, openedIfNew(draft.thread(), fresh).id)
    return fresh
  }

  const endRun = (notices: ReadonlyArray<ItemBody> = []): void => {
    const end = ending ?? { type: "run_end", at: null, outcome: "interrupted", cursor: null }
    run?.end(end, {
      digest,
      notices: [...problems.takeNotices(), ...notices],
      providerThread: end.cursor && providerThreadFor(end.cursor.nativeId),
    })
    run = null
    ending = null
  }

  return {
    take: (part: SessionPart): void => {
      if (part.type === "run_start") {
        endRun()
        runsSeen += 1
        if (runsSeen > shared) run = openRun({ ...rest, ledger, timeOf }, part)
        if (run !== null) for (const usage of owed.splice(0)) run.usage(usage)
      } else if (part.type === "item") {
        run?.item(part)
        if (run !== null && part.body.type === "notice" && part.body.code === "left_out") omissions += 1
      } else if (part.type === "usage") {
        if (run !== null) run.usage(part)
        else if (part.spentIn !== undefined) owed.push(part)
      } else if (part.type === "run_end") ending = part
      if (run !== null && (part.type === "item" || (part.type === "run_start" && part.kind === "turn"))) items += 1
      digest = digestWith(digest, part)
    },

    finish: endRun,
    notes: (): ReadonlyArray<string> =>
      omissions === 0
        ? []
        : ['Some of the session is left out of the conversation. Notices that begin "Left out" count it.'],
    lastTime: () => time,
    added: () => ({ runs: Math.max(0, runsSeen - shared), items }),
  }
}
