import * as Schema from "effect/Schema"
import { countTokens } from "./api/tokens.ts"
import type { Answer, Block, Dialect, Fault, HttpError, ModelMessage, Refusal, WireRequest } from "./dialect.ts"
import { halves } from "./events.ts"
import { receivedHistory, summaryOf } from "./history.ts"

const Named = { name: Schema.String }
const Part = Schema.Struct({
  text: Schema.optional(Schema.String),
  thought: Schema.optional(Schema.Boolean),
  thoughtSignature: Schema.optional(Schema.String),
  inlineData: Schema.optional(Schema.Struct({ mimeType: Schema.String })),
  fileData: Schema.optional(Schema.Object),
  functionCall: Schema.optional(Schema.Struct({ ...Named, args: Schema.Unknown })),
  functionResponse: Schema.optional(Schema.Struct({ ...Named, response: Schema.Unknown })),
})
type Part = typeof Part.Type
const Content = Schema.Struct({ role: Schema.optional(Schema.String), parts: Schema.Array(Part) })
type Content = typeof Content.Type

const decodeRequest = Schema.decodeUnknownSync(
  Schema.Struct({
    contents: Schema.Array(Content),
    systemInstruction: Schema.optional(Content),
    generationConfig: Schema.optional(Schema.Struct({ responseMimeType: Schema.optional(Schema.String) })),
  }),
)

/** The longer form is Vertex AI's. */
const PATH = /^\/v1beta(?:1\/publishers\/google)?\/models\/([^:]+):(streamGenerateContent|generateContent|countTokens)$/
const modelIn = (path: string): string => PATH.exec(path)?.[1] ?? ""

/** What Gemini CLI and the driver say in the user's name. */
const ADDED = /^\s*<(session_context|hook_context|client-note)>/

const messagesIn = (contents: ReadonlyArray<Content>): ReadonlyArray<ModelMessage> =>
  contents.flatMap(({ role, parts }) =>
    parts.flatMap(({ text, thought, functionResponse }): ReadonlyArray<ModelMessage> => {
      if (functionResponse !== undefined) return [{ role: "tool", text: JSON.stringify(functionResponse.response) }]
      if (text === undefined || thought === true) return []
      if (role === "model") return [{ role: "assistant", text }]
      return ADDED.test(text) ? [] : [{ role: "user", text }]
    }),
  )

const imagesIn = (contents: ReadonlyArray<Content>): number =>
  contents.flatMap(({ parts }) => parts).filter(({ inlineData }) => inlineData !== undefined).length

const promptTokens = ({ body }: WireRequest): number => {
  const { contents, systemInstruction } = decodeRequest(body)
  const parts = [...(systemInstruction?.parts ?? []), ...contents.flatMap(({ parts }) => parts)]
  const texts = parts.map(({ text, functionCall, functionResponse }) => {
    return text ?? JSON.stringify(functionCall ?? functionResponse ?? "")
  })
  return countTokens(texts, imagesIn(contents))
}

const SIGNATURE = Buffer.from("scripted thought signature").toString("base64")
/** The API takes these in place of a signature, for a call that none of its models made. */
const STAND_INS = ["skip_thought_signature_validator", "context_engineering_is_the_way_to_go"]

const call = (name: string, args: unknown): Part => ({ functionCall: { name, args } })

const partsOf = (block: Block): ReadonlyArray<Part> => {
  switch (block.type) {
    case "text":
    case "plan":
      return halves(block.text).map((text) => ({ text }))
    case "reasoning":
      return [{ text: `**Thinking**\n${block.text}`, thought: true }]
    case "shell":
      return [call("run_shell_command", { command: block.command })]
    case "write":
      return [call("write_file", { file_path: block.path, content: block.content })]
    case "tool_call":
      return [call(block.name, block.input)]
    default:
      throw new Error(`Gemini CLI has no tool for "${block.type}" over ACP`)
  }
}

/** The first call of a reply is signed, or else its last part. */
const signed = (parts: ReadonlyArray<Part>): ReadonlyArray<Part> => {
  const carrier = parts.find(({ functionCall }) => functionCall !== undefined) ?? parts.at(-1)
  return parts.map((part) => (part === carrier ? { ...part, thoughtSignature: SIGNATURE } : part))
}

const FINISH_REASONS: Partial<Record<NonNullable<Answer["stop"]>, string>> = {
  max_tokens: "MAX_TOKENS",
  refusal: "SAFETY",
}

const chunk = (parts: ReadonlyArray<Part>, finishReason?: string) => ({
  candidates: [{ index: 0, content: { role: "model", parts }, finishReason }],
})

/** The prompt's count holds the cached tokens, and the reply's does not hold the thinking. */
const usageMetadata = ({ usage: { input, output, cacheRead = 0 }, blocks }: Answer) => {
  const thoughtsTokenCount = blocks.some(({ type }) => type === "reasoning") ? Math.floor(output / 2) : 0
  return {
    promptTokenCount: input + cacheRead,
    cachedContentTokenCount: cacheRead,
    candidatesTokenCount: output - thoughtsTokenCount,
    thoughtsTokenCount,
    totalTokenCount: input + cacheRead + output,
  }
}

const error = (code: number, status: string, message: string, details?: ReadonlyArray<object>): HttpError => ({
  status: code,
  body: { error: { code, message, status, details } },
})

const tooLong = (tokens: number, window: number): string =>
  `The input token count (${tokens}) exceeds the maximum number of tokens allowed (${window}).`

const REFUSALS: Readonly<Record<Refusal, HttpError>> = {
  // A bad key is no 401 here.
  unauthorized: error(400, "INVALID_ARGUMENT", "API key not valid. Please pass a valid API key.", [
    { "@type": "type.googleapis.com/google.rpc.ErrorInfo", reason: "API_KEY_INVALID", domain: "googleapis.com" },
  ]),
  rate_limited: error(
    429,
    "RESOURCE_EXHAUSTED",
    "You exceeded your current quota, please check your plan and billing details.",
    [
      {
        "@type": "type.googleapis.com/google.rpc.QuotaFailure",
        violations: [{ quotaId: "GenerateRequestsPerDayPerProjectPerModel" }],
      },
    ],
  ),
  server_error: error(500, "INTERNAL", "An internal error has occurred."),
  too_long: error(400, "INVALID_ARGUMENT", tooLong(1_200_000, 1_048_576)),
}

const countIn = (content: Content | undefined, key: "functionCall" | "functionResponse"): number =>
  content?.parts.filter((part) => part[key] !== undefined).length ?? 0

/** Calls need no ids, so the API only counts them. */
const pairingFaultBetween = (before: Content | undefined, content: Content | undefined): Fault | undefined => {
  const [calls, results] = [countIn(before, "functionCall"), countIn(content, "functionResponse")]
  if (calls === 0 && results > 0) {
    const message = "Please ensure that function response turn comes immediately after a function call turn."
    return { reason: "unpaired_result", message }
  }
  if (calls !== results) {
    const message =
      "Please ensure that the number of function response parts is equal to the number of function call parts of the function call turn."
    return { reason: "unpaired_call", message }
  }
  if (countIn(content, "functionCall") > 0 && (before === undefined || before.role === "model")) {
    const message =
      "Please ensure that function call turn comes immediately after a user turn or after a function response turn."
    return { reason: "role_order", message }
  }
  return undefined
}

const pairingFaultIn = (contents: ReadonlyArray<Content>): Fault | undefined =>
  [undefined, ...contents].flatMap((before, at) => pairingFaultBetween(before, contents[at]) ?? [])[0]

/** Any signature must be the server's own. From Gemini 3 on, each step since the user last spoke needs one. */
const signatureFaultIn = (contents: ReadonlyArray<Content>, model: string): Fault | undefined => {
  const signatures = contents.flatMap(({ parts }) => parts.flatMap(({ thoughtSignature }) => thoughtSignature ?? []))
  if (signatures.some((signature) => signature !== SIGNATURE && !STAND_INS.includes(signature))) {
    return { reason: "altered_thinking", message: "Corrupted thought signature." }
  }
  const spokeAt = contents.findLastIndex(({ role, parts }) => role !== "model" && parts.some(({ text }) => text))
  const firstCalls = contents.slice(spokeAt + 1).flatMap(({ parts }) => parts.find((part) => part.functionCall) ?? [])
  return model.startsWith("gemini-2") || firstCalls.every(({ thoughtSignature }) => thoughtSignature !== undefined)
    ? undefined
    : { reason: "thinking_gap", message: "Function call is missing a thought_signature in functionCall parts." }
}

const partFaultIn = ({ text, inlineData, fileData, functionCall, functionResponse }: Part): Fault | undefined => {
  if ((text ?? inlineData ?? fileData ?? functionCall ?? functionResponse) === undefined) {
    return { reason: "empty_text", message: "required oneof field 'data' must have one initialized field" }
  }
  const { mimeType = "" } = inlineData ?? {}
  return /^image\/(?!(png|jpeg|webp|heic|heif)$)/.test(mimeType)
    ? { reason: "image", message: `Unsupported MIME type: ${mimeType}` }
    : undefined
}

/** These models go on from a reply that a request ends with. The later ones refuse it. */
const CONTINUES = /^gemini-(2\.|3-|3\.1-|3\.5-flash$)/

const faultIn = ({ body, path }: WireRequest): Fault | undefined => {
  const { contents } = decodeRequest(body)
  if (contents.length === 0) return { reason: "empty_text", message: "contents is not specified" }
  if (contents.some(({ parts }) => parts.length === 0)) {
    return { reason: "empty_text", message: "contents.parts must not be empty." }
  }
  // Only Vertex AI needs the role to be given.
  const roles = path.includes("/publishers/") ? ["user", "model"] : ["user", "model", undefined]
  if (contents.some(({ role }) => !roles.includes(role))) {
    return { reason: "role_order", message: "Please use a valid role: user, model." }
  }
  if (contents.at(-1)?.role === "model" && !CONTINUES.test(modelIn(path))) {
    return { reason: "role_order", message: "Requests ending with a model turn are not supported." }
  }
  const [partFault] = contents.flatMap(({ parts }) => parts.flatMap((part) => partFaultIn(part) ?? []))
  return partFault ?? pairingFaultIn(contents) ?? signatureFaultIn(contents, modelIn(path))
}

/** Gemini CLI counts tokens, has its router choose a model, searches the web and summarises a long history. None of these streams. */
const answerAside = (request: WireRequest): object | undefined => {
  if (request.path.endsWith(":streamGenerateContent")) return undefined
  if (request.path.endsWith(":countTokens")) return { totalTokens: promptTokens(request) }
  // One that breaks a rule goes on to be rejected.
  if (faultIn(request) !== undefined) return undefined
  const { contents, generationConfig } = decodeRequest(request.body)
  const text =
    generationConfig?.responseMimeType === "application/json"
      ? JSON.stringify({ complexity_reasoning: "Scripted.", complexity_score: 1 })
      : summaryOf(receivedHistory(messagesIn(contents.slice(0, -1))).prompts)
  const usage = { input: promptTokens(request), output: countTokens([text]) }
  const counts = usageMetadata({ usage, blocks: [] })
  return { ...chunk([{ text }], "STOP"), modelVersion: modelIn(request.path), usageMetadata: counts }
}

/** The Gemini API as Gemini CLI uses it. */
export const geminiDialect: Dialect = {
  transport: "gemini",
  path: PATH,
  parse: (body, _headers, path) => {
    const { contents, systemInstruction } = decodeRequest(body)
    const system = (systemInstruction?.parts ?? []).map(({ text }) => text).join("\n")
    return {
      kind: "turn",
      model: modelIn(path),
      system,
      messages: messagesIn(contents),
      imageCount: imagesIn(contents),
    }
  },
  stream: (answer, { path }) => {
    const modelVersion = answer.model ?? modelIn(path)
    const parts = signed([...answer.blocks.flatMap(partsOf), { text: "" }])
    const end = chunk(parts.slice(-1), FINISH_REASONS[answer.stop ?? "end"] ?? "STOP")
    return {
      opening: parts.slice(0, -1).map((part) => ({ data: { ...chunk([part]), modelVersion } })),
      closing: [{ data: { ...end, modelVersion, usageMetadata: usageMetadata(answer) } }],
    }
  },
  refuse: (refusal) => REFUSALS[refusal],
  answerAside,
  rules: {
    faultIn,
    promptTokens,
    overflow: (tokens, window) => ({ reason: "too_long", message: tooLong(tokens, window) }),
    reject: ({ message }) => error(400, "INVALID_ARGUMENT", message),
  },
}
