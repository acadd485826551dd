import type { Attachment, Item } from "@heddle/contracts"
import { assistantText, type Prompt, withMerges } from "@heddle/core"
import * as Predicate from "effect/Predicate"
import type { AssistantPart, Message, ToolResult } from "../api/port.ts"
import { remembered } from "../remembered.ts"
import { imageKey } from "./omissions.ts"
import type { PartRecord } from "./records.ts"
import { opensTurn, partOf, type Row } from "./rows.ts"
import { signedThinkingOf } from "./thinking.ts"

/** A user's message, or a reply with the results of its tool calls. History is cut only between entries. */
export interface Entry {
  readonly position: number
  /** Of its first row. */
  readonly itemId: string
  readonly opensTurn: boolean
  readonly messages: ReadonlyArray<Message>
  /** The key of each image in the messages. */
  readonly images: ReadonlyArray<string>
  /** The size of the context up to and including the reply, where the provider counted it. */
  readonly contextTokens: number | null
}

/** How the rows read to the model. Each number is a position: the rule holds for what comes before it. */
export interface Edits {
  readonly prunedBefore: number
  readonly mediaBefore: number
  readonly lastVoidReply: number
  readonly replayBefore: number
  /** Only what this issuer returned for replay goes back. */
  readonly issuer: string
}

export const PRUNED_OUTPUT = "[This output was removed to save space. Call the tool again if you need it.]"

const UNANSWERED = "[The call was cut off before it gave a result. It may or may not have had its effect.]"

type ToolCall = Extract<Item, { readonly type: "tool_call" }>

/** A skill's text is instructions, which the model needs for as long as the thread goes on. */
export const isPrunable = (item: Item): item is ToolCall =>
  item.type === "tool_call" && item.status === "completed" && item.name !== "skill"

export const mediaNotes = (attachments: ReadonlyArray<Attachment>): ReadonlyArray<string> =>
  attachments
    .filter(({ mimeType }) => mimeType.startsWith("image/"))
    .map(({ name, mimeType }) => `[Attached ${mimeType}: ${name}. It was left out to make the request fit.]`)

const userMessage = (prompt: Prompt, notes: ReadonlyArray<string> | null): Message => ({
  role: "user",
  parts: [
    { type: "text" as const, text: [prompt.text, ...(notes ?? [])].filter((text) => text !== "").join("\n\n") },
    ...(notes === null ? prompt.images.map((image) => ({ type: "image" as const, ...image })) : []),
  ].filter((part) => part.type !== "text" || part.text !== ""),
})

/** What the server returned with a part, if it may go back. */
const returnedWith = (row: Row, { issuer, replayBefore }: Edits): PartRecord | null => {
  const record = partOf(row)
  return record?.issuer === issuer && row.position >= replayBefore ? record : null
}

/** Some servers repeat ids, or use characters that another vendor refuses. Its own issuer gets an id as it was. */
const usableId = (row: Row, edits: Edits, taken: Set<string>): string => {
  const id = partOf(row)?.callId ?? ""
  const isValid = /^[\w-]{1,40}$/.test(id) || (id !== "" && returnedWith(row, edits) !== null)
  const usable = isValid && !taken.has(id) ? id : `heddle_call_${row.position}`
  taken.add(usable)
  return usable
}

/** `callIds` has a place for each row. */
const replyMessages = (
  rows: ReadonlyArray<Row>,
  edits: Edits,
  callIds: ReadonlyArray<string | null>,
): ReadonlyArray<Message> => {
  const parts: Array<AssistantPart> = []
  const results: Array<ToolResult> = []
  for (const [at, row] of rows.entries()) {
    const { item, position } = row
    const thinking = signedThinkingOf(row)
    if (thinking?.issuer === edits.issuer && thinking.reply > edits.lastVoidReply) parts.push(thinking.part)
    const replay = returnedWith(row, edits)?.replay
    const returned = replay && { replay }
    if (item.type === "reasoning" && returned)
      parts.push({ type: "thinking", text: item.text, signature: null, ...returned })
    // A failed message is an attempt that was made again.
    if (item.type === "assistant_message" && item.status !== "failed" && item.text.trim() !== "") {
      parts.push({ type: "text", text: item.text, ...returned })
    }
    const id = callIds[at] ?? null
    if (item.type === "tool_call" && id !== null) {
      const output = position < edits.prunedBefore && isPrunable(item) ? PRUNED_OUTPUT : (item.output ?? UNANSWERED)
      parts.push({
        type: "tool_call",
        id,
        name: item.name,
        input: Predicate.isRecord(item.input) ? item.input : String(item.input),
        ...returned,
      })
      results.push({ callId: id, output, isError: item.status !== "completed" })
    }
  }
  if (!parts.some(({ type }) => type === "text" || type === "tool_call")) return []
  return results.length === 0
    ? [{ role: "assistant", parts }]
    : [
        { role: "assistant", parts },
        { role: "tool", results },
      ]
}

type Group = [Row, ...Array<Row>]

/** The rows of each reply together, and every other row alone. */
const grouped = (rows: ReadonlyArray<Row>): ReadonlyArray<Group> => {
  const groups: Array<Group> = []
  const replies = new Map<number, Group>()
  for (const row of rows) {
    const reply = partOf(row)?.reply
    const known = reply === undefined ? undefined : replies.get(reply)
    if (known === undefined) {
      const group: Group = [row]
      groups.push(group)
      if (reply !== undefined) replies.set(reply, group)
    } else known.push(row)
  }
  return groups
}

const byIndex = (a: Row, b: Row): number => (partOf(a)?.index ?? 0) - (partOf(b)?.index ?? 0)

const entryOf = (group: Group, messages: ReadonlyArray<Message>, images: ReadonlyArray<string> = []): Entry => ({
  position: group[0].position,
  itemId: group[0].item.id,
  images,
  opensTurn: opensTurn(group[0]),
  messages,
  contextTokens: group.map((row) => partOf(row)?.contextTokens).find(Predicate.isNotUndefined) ?? null,
})

/** What another provider's agent did is told in words, since its tools are not these. */
const foreignMessages = ({ record, item }: Row): ReadonlyArray<Message> => {
  const text = record === null ? assistantText(item) : ""
  return text.trim() === "" ? [] : [{ role: "assistant", parts: [{ type: "text", text }] }]
}

/** By first row. A message that stays the same object is encoded only once. */
const rememberedEntry = remembered<Entry>()

export const entriesOf = (rows: ReadonlyArray<Row>, edits: Edits): ReadonlyArray<Entry> => {
  const taken = new Set<string>()
  const merged = withMerges(rows.map(({ item }) => item))
  const callIdOf = (row: Row): string | null => (row.item.type === "tool_call" ? usableId(row, edits, taken) : null)

  const fold = (group: Group): Entry => {
    const [row] = group
    const { item } = row
    if (item.type === "user_message" && row.prompt !== null) {
      const prompt = merged(item.id, row.prompt)
      const dropsMedia = row.position < edits.mediaBefore
      return rememberedEntry(row, [prompt.text, dropsMedia], () =>
        dropsMedia
          ? entryOf(group, [userMessage(prompt, mediaNotes(item.attachments))])
          : entryOf(
              group,
              [userMessage(prompt, null)],
              prompt.images.map((_, index) => imageKey(item.id, index)),
            ),
      )
    }
    if (partOf(row) === null) return rememberedEntry(row, [], () => entryOf(group, foreignMessages(row)))
    const parts = group.length === 1 ? group : group.toSorted(byIndex)
    const callIds = parts.map(callIdOf)
    const { prunedBefore, lastVoidReply, replayBefore, issuer } = edits
    return rememberedEntry(row, [prunedBefore, lastVoidReply, replayBefore, issuer, ...group, ...callIds], () =>
      entryOf(group, replyMessages(parts, edits, callIds)),
    )
  }

  return grouped(rows)
    .map(fold)
    .filter(({ messages }) => messages.length > 0)
}
