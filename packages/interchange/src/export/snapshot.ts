import type { ConversationSnapshot, SnapshotBlock, StorageFailed } from "@heddle/contracts"
import { type ExportSource, flatMapInSlices } from "@heddle/core"
import * as Effect from "effect/Effect"
import { annotate, annotateRuns } from "./annotations.ts"
import { movesOf } from "./moves.ts"
import { toolInput, toolText } from "./redact.ts"
import { bindingCompaction, reportedConversation } from "./reported.ts"

const REPORTED_NOTE =
  "This is what the agent reported. Heddle cannot see its requests, which may hold more or be worded otherwise."

const bounded = (block: SnapshotBlock, limit: number): SnapshotBlock => {
  if (block.type === "tool_call") return { ...block, input: toolInput(block.input, limit) }
  return block.type === "tool_result" ? { ...block, output: toolText(block.output, limit) } : block
}

/** It reads no further back than the newest compaction keeps. */
export const snapshotOf = (source: ExportSource, limit: number): Effect.Effect<ConversationSnapshot, StorageFailed> =>
  Effect.gen(function* () {
    const { thread, history } = source
    const folded = yield* source.conversation
    const compactedAt = folded === null ? yield* bindingCompaction(source) : null
    // A summary comes first, but stands after the messages that it kept.
    const start =
      folded === null
        ? (compactedAt ?? 0)
        : Math.min(folded[0]?.position ?? 0, folded[1]?.position ?? Number.POSITIVE_INFINITY)
    const runs = yield* source.trace(start)
    const moves = (yield* movesOf(runs)).filter(({ first }) => first.position >= start)
    const conversation = folded ?? (yield* reportedConversation(history, moves, compactedAt))

    const moveAt = new Map(moves.map((move) => [move.first.position, move]))
    const rowAt = new Map(runs.flatMap((run) => run.rows.map((row) => [row.position, { run, row }] as const)))
    const annotated = yield* flatMapInSlices(conversation, ({ position, role, content }) => {
      const place = rowAt.get(position)
      if (place === undefined) throw new Error(`The conversation has a message at ${position}, but the path has no row`)
      const id = role === "tool" ? `${place.row.item.id}:results` : place.row.item.id
      const message = { id, role, content: content.map((block) => bounded(block, limit)) }
      return { message, annotation: annotate(message, { ...place, move: moveAt.get(position) }) }
    })

    return {
      format: "heddle.snapshot",
      version: 1,
      threadId: thread.id,
      sequence: thread.sequence,
      title: thread.settings.title,
      modelSelection: thread.settings.modelSelection,
      instructions: thread.settings.instructions,
      ...(folded === null ? { source: "reported", note: REPORTED_NOTE } : { source: "request" }),
      messages: annotated.map(({ message }) => message),
      annotations: Object.fromEntries(annotated.map(({ message, annotation }) => [message.id, annotation])),
      runs: yield* annotateRuns(runs),
    }
  })
