import type { Prompt, SessionPart } from "@heddle/core"
import {
  finalStatus,
  isScript,
  type NativeItem,
  PARAGRAPH_BREAK,
  Scripts,
  SUBAGENT_COMPACTED,
  toItem,
} from "@heddle/providers/codex/records"
import { timeOf } from "../fields.ts"
import { aside, counted, importedItem, nestedUnder, prose, steer } from "../items.ts"
import { type Place, problemIn } from "../jsonl.ts"
import { accountIn } from "./accounts.ts"
import { callItem, outputIn, spawnedBy } from "./calls.ts"
import { type Entry, isPrompt, type Turn } from "./entries.ts"
import { findRollout } from "./files.ts"
import { historyOf } from "./history.ts"
import { type Call, type Line, textsIn } from "./lines.ts"
import { saidIn } from "./said.ts"
import { Turns } from "./Turns.ts"

export interface Reading {
  readonly path: string
  readonly cwd: string
  readonly lineAt: (place: Place) => Promise<Line>
  /** The threads that have been shown. */
  readonly shown: Set<string | null>
}

const SUMMARY_PREFACE = /^Another language model started to solve this problem.*\n/

const ofKind = ({ entries }: Turn, kind: Entry["kind"]) => entries.filter((entry) => entry.kind === kind)

/** Those records of one kind that are left over once each of the other kind has its twin. */
const withoutTwin = (turn: Turn, kind: Entry["kind"], twinKind: Entry["kind"]): ReadonlyArray<Entry> => {
  const [own, twins] = [ofKind(turn, kind), ofKind(turn, twinKind)]
  const digests = new Set(twins.map(({ digest }) => digest))
  if (twins.length === 0) return own
  // The two records of one message need not have the same text.
  return own.length > twins.length
    ? own.filter(({ digest }) => !digests.has(digest)).slice(twins.length - own.length)
    : []
}

/** Replies that were on the screen, and that the model's history lacks. */
export const eventOnlyReplies = (turn: Turn): ReadonlyArray<Entry> =>
  withoutTwin(turn, "assistant/event", "assistant/model")

/** Each message once. Only events tell the user's words from Codex's, and only the model's copy is sure to be in its history. */
export const shownEntries = (turn: Turn): ReadonlyArray<Entry> => {
  const prompts = ofKind(turn, "user/event").length > 0 ? "user/model" : null
  const replies = new Set(eventOnlyReplies(turn))
  return turn.entries.filter(
    (entry) => entry.kind !== prompts && (entry.kind !== "assistant/event" || replies.has(entry)),
  )
}

/** Counts the messages with the user's role that Codex never showed as typed, such as its own warnings. */
export const untypedIn = (turn: Turn): ReadonlyArray<SessionPart> => {
  const { length } = ofKind(turn, "user/event").length > 0 ? withoutTwin(turn, "user/model", "user/event") : []
  const text = `Left out: ${counted(length, "message")} with the user's role that Codex did not record as typed.`
  return length === 0 ? [] : [aside("left_out", text)]
}

/** An event names a local image by its path. The model's copy, next to it, has the image itself. */
export const promptAt = async (turn: Turn, entry: Entry, { lineAt }: Reading): Promise<Prompt> => {
  const said = saidIn(await lineAt(entry.place))
  const before = turn.entries[turn.entries.indexOf(entry) - 1]
  const twin = entry.kind === "user/event" && before?.kind === "user/model" ? saidIn(await lineAt(before.place)) : null
  return { text: said?.text ?? "", images: (twin?.images.length ? twin : said)?.images ?? [] }
}

const accounted = (account: NativeItem | null, cwd: string, at: string | null, scripts?: Scripts) => {
  const item = account === null ? null : toItem(account, cwd)
  if (account === null || item === null) return null
  scripts?.began(item)
  scripts?.ended(item, finalStatus(account))
  return importedItem(item, finalStatus(account), at)
}

async function* callParts(
  turn: Turn,
  call: Call,
  at: string | null,
  reading: Reading,
  scripts: Scripts,
): AsyncGenerator<SessionPart> {
  const { lineAt, cwd, shown } = reading
  const places = turn.calls.get(call.call_id)
  const output = places?.output && outputIn(await lineAt(places.output))
  if ("name" in call && isScript(call)) {
    const script = { id: call.call_id, name: call.name, input: "input" in call ? call.input : call.arguments }
    if (scripts.additionOf({ ...script, ...(output !== undefined && { output }) }) === "nothing") return
  }
  const account = places?.account ? accountIn(await lineAt(places.account)) : null
  const item = accounted(account, cwd, at) ?? callItem(call, output, cwd, at)
  const threadId =
    account?.type === "subAgentActivity" && account.kind === "started" ? account.agentThreadId : spawnedBy(call, output)
  const path = threadId === null || shown.has(threadId) ? null : await findRollout(threadId, reading.path)
  if (path === null) return yield item

  shown.add(threadId)
  yield { ...item, key: call.call_id }
  for await (const part of subagentParts(path, reading)) {
    if (part.type !== "usage" || !turn.copied) yield nestedUnder(call.call_id, part)
  }
}

export async function* subagentParts(path: string, reading: Reading): AsyncGenerator<SessionPart> {
  const subagent = new Turns()
  for await (const problem of subagent.read(historyOf(path))) yield problemIn(path, problem)
  reading.shown.add(subagent.meta?.id ?? null)
  for (const inner of subagent.all.filter(({ copied }) => !copied)) {
    const work = shownEntries(inner).filter((entry) => !isPrompt(entry))
    for await (const part of partsOf(inner, work, reading)) {
      // A `compaction` item would stand for the thread's own history.
      yield part.type === "item" && part.body.type === "compaction" ? { ...part, body: SUBAGENT_COMPACTED } : part
    }
  }
  for (const inner of subagent.rewound) yield* inner.usage
}

export async function* partsOf(
  turn: Turn,
  entries: ReadonlyArray<Entry>,
  reading: Reading,
): AsyncGenerator<SessionPart> {
  const scripts = new Scripts()
  let planned = false
  for (const entry of entries) {
    const line = await reading.lineAt(entry.place)
    const { payload } = line
    const at = timeOf(line.timestamp)
    if (isPrompt(entry)) yield steer(await promptAt(turn, entry, reading), at)
    else if (entry.kind.startsWith("assistant/")) {
      const text = saidIn(line)?.text ?? ""
      yield* prose(
        "assistant_message",
        planned ? text.replace(/<proposed_plan>.*<\/proposed_plan>/s, "").trim() : text,
        at,
      )
    } else if (payload.type === "reasoning") {
      const summary = textsIn(payload.summary)
      yield* prose("reasoning", (summary.length > 0 ? summary : textsIn(payload.content)).join(PARAGRAPH_BREAK), at)
    } else if (payload.type === "compacted") {
      const trigger = turn.entries.some(isPrompt) ? "auto" : "manual"
      const summary = payload.message?.replace(SUMMARY_PREFACE, "") || null
      const { tokensBefore } = turn
      yield importedItem({ type: "compaction", trigger, strategy: "native", summary, tokensBefore }, "completed", at)
    } else if (
      payload.type === "function_call" ||
      payload.type === "custom_tool_call" ||
      payload.type === "local_shell_call"
    ) {
      yield* callParts(turn, payload, at, reading, scripts)
    } else {
      const item = accounted(accountIn(line), reading.cwd, at, scripts)
      planned ||= item?.body.type === "plan"
      if (item !== null) yield item
    }
  }
  yield* turn.usage
}
