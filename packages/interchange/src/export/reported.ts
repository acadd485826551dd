import type { Item, SnapshotBlock, StorageFailed } from "@heddle/contracts"
import {
  type Conversation,
  type ExportSource,
  forEachInSlices,
  type History,
  readBack,
  replacesHistory,
} from "@heddle/core"
import * as Effect from "effect/Effect"
import { callOf, callsIn } from "./calls.ts"
import { type Move, saidIn } from "./moves.ts"
import { promptOf } from "./prompts.ts"

/** The position of the newest compaction that binds the thread's provider, if any. Another provider's does not. */
export const bindingCompaction = ({
  thread,
  history,
  instanceOf,
}: ExportSource): Effect.Effect<number | null, StorageFailed> =>
  Effect.gen(function* () {
    let found: number | null = null
    yield* readBack(history, { start: 0, end: yield* history.length }, ({ item, position }) => {
      if (item.type !== "compaction" || item.status !== "completed" || item.runId === null) return true
      return Effect.map(instanceOf(item.runId), (instanceId) => {
        const binds = replacesHistory(item) || instanceId === thread.settings.modelSelection.instanceId
        if (binds) found = position
        return !binds
      })
    })
    return found
  })

const blocksOf = (item: Item): ReadonlyArray<SnapshotBlock> => {
  const call = callOf(item)
  if (call !== null) return [{ type: "tool_call", id: call.callId ?? call.itemId, name: call.name, input: call.input }]
  if (item.type === "compaction") return [{ type: "compaction", summary: item.summary }]
  if (!("text" in item) || item.text === "") return []
  return [
    item.type === "reasoning"
      ? { type: "thinking", text: item.text, signature: null }
      : { type: "text", text: item.text },
  ]
}

const resultsOf = (move: Move): ReadonlyArray<SnapshotBlock> =>
  callsIn(move.rows)
    .filter(({ status }) => status !== "running")
    .map(({ callId, itemId, output, status }) => ({
      type: "tool_result",
      callId: callId ?? itemId,
      output: output ?? "",
      isError: status !== "completed",
    }))

const userContent = (history: History, move: Move): Effect.Effect<ReadonlyArray<SnapshotBlock>, StorageFailed> =>
  Effect.map(promptOf(history, move), ({ text, images }) => [
    ...(text === "" ? [] : [{ type: "text" as const, text }]),
    ...images.map(({ mimeType, base64 }) => ({
      type: "image" as const,
      mimeType,
      size: Buffer.byteLength(base64, "base64"),
    })),
  ])

/** An agent program's requests cannot be seen, so this is its conversation as it told of it. */
export const reportedConversation = (
  history: History,
  moves: ReadonlyArray<Move>,
  compactedAt: number | null,
): Effect.Effect<Conversation, StorageFailed> =>
  forEachInSlices(moves, (move) =>
    Effect.gen(function* () {
      const { position } = move.first
      if (move.kind === "compaction" && position !== compactedAt) return []
      const role = move.kind === "reply" ? "assistant" : move.kind
      const content = role === "user" ? yield* userContent(history, move) : saidIn(move).flatMap(blocksOf)
      const messages: Conversation = [
        { position, role, content },
        { position, role: "tool", content: resultsOf(move) },
      ]
      return messages.filter(({ content }) => content.length > 0)
    }),
  ).pipe(Effect.map((messages) => messages.flat()))
