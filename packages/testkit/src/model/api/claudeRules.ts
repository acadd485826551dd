import { isRecord } from "effect/Predicate"
import type { Dialect, Fault } from "../dialect.ts"
import { hasAlternatives } from "./chatRequest.ts"
import { allBlocks, type ClaudeRequest, type ContentBlock, isThinking, type Turn } from "./claudeRequest.ts"
import { pairingFault, type Round } from "./pairing.ts"
import { compactionDamage, reviewThinking } from "./signatures.ts"

type Rule = (request: ClaudeRequest, transport: Dialect["transport"]) => Fault | false | undefined

const COMPACTION_BETA = "compact-2026-09-04"
const BINDING_BETA = "thinking-binding-controls-2026-08-01"

/** Stated here by name, and not taken from the agent, so that a mistake there fails a test. */
const BEFORE_4_6 = /claude-(3-|(opus|sonnet|haiku)-4(-[015])?(?!-\d\b))/
const IS_4_6 = /claude-(opus|sonnet)-4-6/

const notPermitted = (field: string, reason: Fault["reason"] = "unsupported_field"): Fault => ({
  reason,
  message: `${field}: Extra inputs are not permitted`,
})

const modelFields: Rule = ({ model, thinking, output_config, anthropic_version }, transport) => {
  const unsupported = (message: string): Fault => ({ reason: "unsupported_field", message })
  const effort = output_config?.effort
  const old = BEFORE_4_6.test(model)
  if (old && thinking?.type === "adaptive") return unsupported("adaptive thinking is not supported on this model")
  if (effort !== undefined && old && !model.includes("opus-4-5")) {
    return unsupported("This model does not support the effort parameter.")
  }
  if ((effort === "xhigh" && (old || IS_4_6.test(model))) || (effort === "max" && old)) {
    return unsupported(`This model does not support effort level '${effort}'.`)
  }
  const needsOldVersion = transport === "bedrock" && (old || IS_4_6.test(model))
  return needsOldVersion && anthropic_version !== "bedrock-2023-05-31" && unsupported("Invalid API version")
}

const binding: Rule = ({ thinking, betas }, transport) => {
  if (thinking?.block_binding === undefined) return undefined
  const field = "thinking.adaptive.block_binding"
  if (transport === "bedrock") return notPermitted(field)
  return !betas.includes(BINDING_BETA) && notPermitted(field, "missing_beta")
}

const compaction: Rule = (request, transport) => {
  const blocks = allBlocks(request)
  const at = blocks.findLastIndex(({ type }) => type === "compaction")
  const block = blocks[at]
  if (block === undefined && request.compaction === undefined) return undefined
  if (transport === "bedrock" || BEFORE_4_6.test(request.model)) return notPermitted("compaction")
  if (!request.betas.includes(COMPACTION_BETA)) return notPermitted("compaction", "missing_beta")
  if (block === undefined) return undefined
  if (at > 0 || request.turns[0]?.role !== "assistant") {
    const message = "A `compaction` block must be the first block of the first message, and the only one."
    return { reason: "misplaced_compaction", message, code: "compaction_block_misplaced" }
  }
  const code = compactionDamage(block)
  return code !== undefined && { reason: "altered_compaction", message: "The `compaction` block was changed.", code }
}

const isBlank = (text: unknown): boolean => typeof text === "string" && text.trim() === ""

const emptiness: Rule = (request) => {
  const empty = (message: string): Fault => ({ reason: "empty_text", message })
  const blocks = [...request.system, ...allBlocks(request)]
  if (request.turns.some((turn) => turn.blocks.length === 0)) return empty("all messages must have non-empty content")
  if (blocks.some(({ text }) => isBlank(text))) return empty("text content blocks must contain non-whitespace text")
  const silentError = blocks.some(({ is_error, content = "" }) => is_error === true && content.length === 0)
  return silentError && empty("tool_result: content cannot be empty if `is_error` is true")
}

const roles: Rule = ({ turns, compaction }) => {
  const wrong = (message: string): Fault => ({ reason: "role_order", message })
  if (turns[0]?.role !== "user" && turns[0]?.blocks[0]?.type !== "compaction") {
    return wrong('messages: first message must use the "user" role')
  }
  const prefills = turns.at(-1)?.role !== "user" && compaction === undefined
  return prefills && wrong("The conversation must end with a user message.")
}

const calls: Rule = (request) => {
  const uses = allBlocks(request).filter(({ type }) => type === "tool_use")
  if (uses.some(({ id = "" }) => !/^[\w-]+$/.test(id))) {
    return { reason: "invalid_id", message: "tool_use.id: String should match pattern '^[a-zA-Z0-9_-]+$'" }
  }
  const message = "tool_use.input: Input should be a valid dictionary"
  return uses.some(({ input }) => !isRecord(input)) && { reason: "invalid_arguments", message }
}

const idsOf = (blocks: ReadonlyArray<ContentBlock>, field: "id" | "tool_use_id"): ReadonlyArray<string> =>
  blocks.flatMap((block) => block[field] ?? [])

/** Results count only at the start of the next message. Any later one is a round with no calls. */
const roundsAt = (before: Turn | undefined, { blocks }: Turn): ReadonlyArray<Round> => {
  const other = blocks.findIndex(({ type }) => type !== "tool_result")
  const split = other < 0 ? blocks.length : other
  return [
    { calls: idsOf(before?.blocks ?? [], "id"), results: idsOf(blocks.slice(0, split), "tool_use_id") },
    { calls: [], results: idsOf(blocks.slice(split), "tool_use_id") },
  ]
}

const END: Turn = { role: "user", blocks: [] }

const pairing: Rule = ({ turns }) =>
  pairingFault(
    [...turns, END].flatMap((turn, at) => roundsAt(turns[at - 1], turn)),
    {
      unpaired_call: (id) => `\`tool_use\` ids were found without \`tool_result\` blocks immediately after: ${id}.`,
      unpaired_result: (id) => `unexpected \`tool_use_id\` found in \`tool_result\` blocks: ${id}.`,
      results_out_of_order: (id) => `\`tool_result\` blocks must be in the order of their \`tool_use\` blocks: ${id}.`,
      duplicate_id: (id) => `\`tool_use\` ids must be unique: ${id}.`,
    },
  )

const cacheMarks: Rule = (request) => {
  const blocks = allBlocks(request)
  if (blocks.some((block) => isThinking(block) && block.cache_control)) {
    return notPermitted("thinking.cache_control", "cache_marks")
  }
  const marks = [...request.tools, ...request.system, ...blocks].filter(({ cache_control }) => cache_control).length
  const message = `A maximum of 4 blocks with cache_control may be provided. Found ${marks}.`
  return marks > 4 && { reason: "cache_marks", message }
}

const thinking: Rule = (request) =>
  request.turns.some(({ blocks }) => blocks.slice(-1).some(isThinking))
    ? { reason: "misplaced_thinking", message: "The final block in an assistant message cannot be `thinking`." }
    : reviewThinking(request).fault

const schemas: Rule = ({ tools }) => {
  const at = tools.findIndex(({ input_schema }) => hasAlternatives(input_schema))
  const message = `tools.${at}.custom.input_schema: input_schema does not support oneOf, allOf, or anyOf at the top level`
  return at >= 0 && { reason: "tool_schema", message }
}

/** The longer side of a PNG, from its header. */
const pixelsOf = ({ source }: ContentBlock): number => {
  const data = isRecord(source) ? String(source.data) : ""
  const header = Buffer.from(data.startsWith("iVBORw0KGgo") ? data.slice(0, 32) : "", "base64")
  return header.length < 24 ? 0 : Math.max(header.readUInt32BE(16), header.readUInt32BE(20))
}

const images: Rule = ({ turns }) => {
  const all = turns.flatMap(({ blocks }, turn) =>
    blocks.flatMap((block, at) => (block.type === "image" ? [{ block, path: `messages.${turn}.content.${at}` }] : [])),
  )
  const [limit, kind] = all.length > 20 ? [2000, " for many-image requests"] : [8000, ""]
  const large = all.find(({ block }) => pixelsOf(block) > limit)
  const message = `${large?.path}.image.source.base64.data: At least one of the image dimensions exceed max allowed size${kind}: ${limit} pixels`
  return large !== undefined && { reason: "image", message }
}

const RULES = [
  schemas,
  images,
  modelFields,
  binding,
  compaction,
  emptiness,
  calls,
  pairing,
  roles,
  cacheMarks,
  thinking,
]

export const faultIn = (request: ClaudeRequest, transport: Dialect["transport"]): Fault | undefined => {
  for (const rule of RULES) {
    const fault = rule(request, transport)
    if (fault) return fault
  }
  return undefined
}
