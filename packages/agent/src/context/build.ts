import { estimateTokens, summaryText } from "@heddle/core"
import type { Message, ModelFeatures, ToolSpec, TransportName } from "../api/port.ts"
import { type Entry, entriesOf } from "./entries.ts"
import { entriesWithout, type Omitted, offerWithout, omittedFor, summaryKey, TEXT_NOTE } from "./omissions.ts"
import { digestOf, type Omission } from "./records.ts"
import { compactionOf, prunedBeforeOf, type Row } from "./rows.ts"
import { lastVoidReply } from "./thinking.ts"
import { sum, tokensOf } from "./tokens.ts"

/** Where a request goes, and what it holds before its messages. */
export interface Target {
  readonly transport: TransportName
  /** Names the model on its server. What one recipient has refused, another still gets. */
  readonly recipient: string
  readonly features: ModelFeatures
  readonly system: string
  readonly tools: ReadonlyArray<ToolSpec>
}

export interface Summary {
  readonly position: number
  readonly text: string
  readonly message: Message
  readonly mediaBefore: number
}

export interface Context {
  /** With the system prompt and the tools as they are sent. */
  readonly target: Target
  readonly omitted: Omitted
  readonly summary: Summary | null
  readonly entries: ReadonlyArray<Entry>
  /** Names what a thinking block made now is bound to. */
  readonly prefix: string
  readonly tokens: number
  /** No count from the provider went into `tokens`. */
  readonly estimated: boolean
}

const summaryOf = (
  rows: ReadonlyArray<Row>,
  { transport, features }: Target,
  { replayBefore, entries }: Omitted,
): Summary | null => {
  const row = rows.findLast((candidate) => compactionOf(candidate) !== null)
  const record = row === undefined ? null : compactionOf(row)
  if (row === undefined || record === null) return null

  const { transcript, signed } = entries.includes(summaryKey(row.position))
    ? { transcript: summaryText(TEXT_NOTE), signed: undefined }
    : record
  const text = transcript ?? (row.item.type === "compaction" ? row.item.summary : null) ?? ""
  const message: Message =
    signed?.transport === transport && features.nativeCompaction === true && row.position >= replayBefore
      ? { role: "compaction", block: signed.block }
      : { role: "user", parts: [{ type: "text", text: transcript ?? summaryText(text) }] }
  return { position: row.position, text, message, mediaBefore: record.mediaBefore }
}

export const messagesOf = ({ summary, entries }: Pick<Context, "summary" | "entries">): ReadonlyArray<Message> => {
  const all = summary === null ? [] : [summary.message]
  // `flatMap` is slow, and every request goes through this.
  for (const { messages } of entries) all.push(...messages)
  return all
}

export const tokensOfTools = (tools: Target["tools"]): number => estimateTokens(JSON.stringify(tools))

export const tokensOfPrefix = ({ system, tools }: Pick<Target, "system" | "tools">): number =>
  estimateTokens(system) + tokensOfTools(tools)

/** The newest count, plus an estimate of what came after it. A count from before an edit measures nothing. */
const measure = (
  { summary, entries }: Pick<Context, "summary" | "entries">,
  lastEdit: number,
  target: Target,
): Pick<Context, "tokens" | "estimated"> => {
  const counted = entries.findLastIndex(({ position, contextTokens }) => position > lastEdit && contextTokens !== null)
  const count = entries[counted]?.contextTokens ?? null
  if (count === null) {
    const messages = sum(messagesOf({ summary, entries }).map(tokensOf))
    return { tokens: tokensOfPrefix(target) + messages, estimated: true }
  }
  const [_reply, ...since] = messagesOf({ summary: null, entries: entries.slice(counted) })
  return { tokens: count + sum(since.map(tokensOf)), estimated: false }
}

/** What the model is given: a pure function of the rows on the thread's path, from the newest summary's cut on. */
export const buildContext = (rows: ReadonlyArray<Row>, given: Target, trial: ReadonlyArray<Omission> = []): Context => {
  const omitted = omittedFor(rows, given.recipient, trial)
  const { replayBefore, images, texts } = omitted
  const target = offerWithout(given, omitted)
  const summary = summaryOf(rows, target, omitted)
  const pruning = rows.findLast((row) => prunedBeforeOf(row) !== null)
  const lastEdit = Math.max(summary?.position ?? -1, pruning?.position ?? -1)
  const prefix = digestOf([
    target.system,
    target.tools,
    summary?.message.role ?? null,
    ...images,
    ...texts,
    ...omitted.entries,
  ])

  const whole = entriesOf(rows, {
    prunedBefore: pruning === undefined ? 0 : (prunedBeforeOf(pruning) ?? 0),
    mediaBefore: summary?.mediaBefore ?? 0,
    lastVoidReply: lastVoidReply(rows, Math.max(lastEdit, replayBefore - 1), prefix, target.features),
    replayBefore,
    issuer: target.features.issuer,
  })
  const entries = entriesWithout(whole, omitted)
  return { target, omitted, summary, entries, prefix, ...measure({ summary, entries }, lastEdit, target) }
}
