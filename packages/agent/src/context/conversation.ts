import type { SnapshotBlock, StorageFailed } from "@heddle/contracts"
import type { Conversation, History } from "@heddle/core"
import * as Effect from "effect/Effect"
import { isString } from "effect/Predicate"
import { CLAUDE } from "../api/issuer.ts"
import type { AssistantPart, ImagePart, Message, TransportName } from "../api/port.ts"
import { buildContext, type Target } from "./build.ts"
import { compactionOf, emptyWindow, extendWindow, omissionOf, partOf, type Row } from "./rows.ts"

const blockOf = (part: AssistantPart | ImagePart): SnapshotBlock => {
  if (part.type === "image") {
    return { type: "image", mimeType: part.mimeType, size: Buffer.byteLength(part.base64, "base64") }
  }
  const { replay, ...block } = part
  const encrypted = replay?.encrypted_content
  return block.type === "thinking" && isString(encrypted) ? { ...block, signature: encrypted } : block
}

const contentOf = (message: Message, summary: string | null): ReadonlyArray<SnapshotBlock> => {
  if (message.role === "compaction") return [{ type: "compaction", summary, block: message.block }]
  if (message.role === "tool") return message.results.map((result) => ({ type: "tool_result", ...result }))
  return message.parts.map(blockOf)
}

/** Calls are answered in order, so those that still run are the last. No request is made until they have ended. */
const withoutOpenResults = (conversation: Conversation, rows: ReadonlyArray<Row>): Conversation => {
  const open = rows.filter((row) => partOf(row) && row.item.type === "tool_call" && row.item.status === "running")
  const last = conversation.at(-1)
  if (open.length === 0 || last?.role !== "tool") return conversation
  const content = last.content.slice(0, -open.length)
  return content.length === 0 ? conversation.slice(0, -1) : conversation.with(-1, { ...last, content })
}

const fold = (rows: ReadonlyArray<Row>, target: Target): Conversation => {
  const { summary, entries } = buildContext(rows, target)
  const placed = [
    ...(summary === null ? [] : [{ position: summary.position, messages: [summary.message] }]),
    ...entries,
  ]
  const conversation = placed.flatMap(({ position, messages }) =>
    messages.map((message) => ({ position, role: message.role, content: contentOf(message, summary?.text ?? null) })),
  )
  return withoutOpenResults(conversation, rows)
}

/** The messages of the next request to a target. */
export const conversationFor = (history: History, target: Target): Effect.Effect<Conversation, StorageFailed> =>
  Effect.map(extendWindow(emptyWindow, history), ({ rows }) => fold(rows, target))

const SIGNING: ReadonlyArray<TransportName> = ["direct", "vertex"]

/** For a thread whose model cannot be asked for: as one of its driver would get it, on the server last used. */
export const conversationWithoutModel = (
  history: History,
  driver: "anthropic" | "openai",
): Effect.Effect<Conversation, StorageFailed> =>
  Effect.map(extendWindow(emptyWindow, history), ({ rows }) => {
    const signedBy = rows.map(compactionOf).findLast((record) => record !== null)?.signed?.transport
    const isClaude = driver === "anthropic"
    const issuers = rows.flatMap((row) => partOf(row)?.issuer ?? [])
    const issuer = isClaude ? CLAUDE : (issuers.findLast((known) => known !== CLAUDE) ?? "")
    return fold(rows, {
      recipient: rows.map(omissionOf).findLast((record) => record !== null)?.refusedBy ?? "",
      transport: isClaude ? (SIGNING.find((transport) => transport === signedBy) ?? "direct") : "openai",
      features: { usable: true, nativeCompaction: true, issuer, bindsThinking: false },
      system: "",
      tools: [],
    })
  })
