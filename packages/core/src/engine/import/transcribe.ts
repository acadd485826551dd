/** Turns the parts of another program's session into the steps of a draft: runs, items, usage and bad lines. */
import type { ItemBody, TokenUsage } from "@heddle/contracts"
import { type ProviderThreadChoice, providerThreadOf } from "../../domain/runs/progress.ts"
import type { ImportedUsage, RunEnd, SessionPart } from "../../provider/importer.ts"
import type { Draft } from "../../thread/draft.ts"
import type { Problems } from "./problems.ts"
import { type OpenRun, openRun, type RunSetting, validTime } from "./run.ts"
import { digestWith, type HomeInstance } from "./sessions.ts"
import { makeLedger } from "./usage.ts"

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
    providerThreads.set(nativeId, providerThreadOf(draft.thread(), fresh).id)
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
