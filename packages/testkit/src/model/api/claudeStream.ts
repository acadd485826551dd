import type { Answer, Dialect, Usage } from "../dialect.ts"
import { argumentText, event, halves } from "../events.ts"
import { readRequest } from "./claudeRequest.ts"
import { compactionBlock, type Place, reviewThinking, signThinking } from "./signatures.ts"
import { type Spoken, spell } from "./speech.ts"

interface StreamedBlock {
  readonly start: object
  readonly deltas: ReadonlyArray<object>
}

const replyBlocks = (spoken: ReadonlyArray<Spoken>, model: string, start: Place, serial: number) => {
  let place = start
  const sign = (text: string): string => {
    const { signature, next } = signThinking(model, text, place)
    place = next
    return signature
  }
  return spoken.map((block, index): StreamedBlock => {
    switch (block.type) {
      case "text":
        return {
          start: { type: "text", text: "" },
          deltas: halves(block.text).map((text) => ({ type: "text_delta", text })),
        }
      case "reasoning":
        return {
          start: { type: "thinking", thinking: "", signature: "" },
          deltas: [
            ...halves(block.text).map((thinking) => ({ type: "thinking_delta", thinking })),
            { type: "signature_delta", signature: sign(block.text) },
          ],
        }
      case "redacted_reasoning":
        return { start: { type: "redacted_thinking", data: sign("") }, deltas: [] }
      default:
        return {
          start: { type: "tool_use", id: block.id ?? `toolu_${serial}_${index}`, name: block.name, input: {} },
          deltas: halves(argumentText(block.input)).map((partial_json) => ({ type: "input_json_delta", partial_json })),
        }
    }
  })
}

/** A summary comes whole, with no deltas. */
const summaryBlocks = ({ blocks, stop }: Answer): ReadonlyArray<StreamedBlock> => {
  const summary = blocks.map((block) => (block.type === "text" ? block.text : "")).join("")
  return summary === "" || stop !== undefined ? [] : [{ start: compactionBlock(summary), deltas: [] }]
}

const countsOf = ({ input, output, cacheRead = 0, cacheWrite1h = 0, cacheWrite = cacheWrite1h }: Usage) => ({
  input_tokens: input,
  output_tokens: output,
  cache_read_input_tokens: cacheRead,
  cache_creation_input_tokens: cacheWrite,
  cache_creation: { ephemeral_5m_input_tokens: cacheWrite - cacheWrite1h, ephemeral_1h_input_tokens: cacheWrite1h },
})

const STOP_REASONS: Record<NonNullable<Answer["stop"]>, string> = {
  end: "end_turn",
  tool_use: "tool_use",
  max_tokens: "max_tokens",
  refusal: "refusal",
  context_full: "model_context_window_exceeded",
  paused: "pause_turn",
  unknown: "something_new",
}

/** A response names its model without the prefixes and suffixes of the clouds. */
const bareName = (model: string): string =>
  model.replace(/^.*anthropic\.|-v\d+(:\d+)?$|@default$/g, "").replace("@", "-")

export const streamMessage: Dialect["stream"] = (answer, wire) => {
  const request = readRequest(wire)
  const compacts = request.compaction !== undefined
  const { dropped, end } = reviewThinking(request)
  const spoken = answer.blocks.map(spell)
  const blocks = compacts ? summaryBlocks(answer) : replyBlocks(spoken, request.model, end, wire.serial)
  const stop = answer.stop ?? (spoken.some(({ type }) => type === "tool_call") ? "tool_use" : "end")

  // A compaction is billed only through its iteration.
  const counts = countsOf(compacts ? { input: 0, output: 0 } : answer.usage)
  const billed: Answer["iterations"] =
    answer.iterations ?? (compacts ? [{ ...answer.usage, type: "compaction" }] : undefined)
  const iterations = billed?.map(({ type, model, ...usage }) => ({ type, model, ...countsOf(usage) })) ?? null

  const message = {
    id: `msg_${wire.serial}`,
    type: "message",
    role: "assistant",
    model: answer.model ?? bareName(request.model),
    content: [],
    usage: { ...counts, output_tokens: Math.min(1, counts.output_tokens) },
    input_transformations: dropped.map((path) => ({
      type: "thinking_dropped",
      path,
      reason: "prefix_binding_mismatch",
    })),
  }
  const content = blocks.flatMap(({ start, deltas }, index) => [
    event("content_block_start", { index, content_block: start }),
    ...deltas.map((delta) => event("content_block_delta", { index, delta })),
    event("content_block_stop", { index }),
  ])
  return {
    opening: [event("message_start", { message }), event("ping"), ...content.slice(0, -1)],
    closing: [
      ...content.slice(-1),
      event("message_delta", {
        delta: { stop_reason: compacts && blocks.length > 0 ? "compaction" : STOP_REASONS[stop] },
        usage: { input_tokens: null, output_tokens: counts.output_tokens, iterations },
      }),
      event("message_stop"),
    ],
  }
}
