/** Reads the turns that a person made in Gemini CLI itself. */
import { stat } from "node:fs/promises"
import * as Option from "effect/Option"
import * as Schema from "effect/Schema"
import { linesFrom } from "../../files.ts"
import type { Program, ReadRecords, Recorded } from "../program.ts"
import { recordedCall } from "../toolCalls.ts"
import { tokensIn } from "../usage.ts"
import { Estimates } from "./Estimates.ts"
import { annotate } from "./habits.ts"
import { onDisk, sessionFiles } from "./home.ts"
import { Call, isPrompt, Message, Text, takesSummary, usageOf, wordsOf } from "./messages.ts"

const Dated = Schema.Struct({
  timestamp: Schema.String,
  thoughts: Schema.optional(Schema.Array(Schema.Struct({ subject: Text, description: Text }))),
  toolCalls: Schema.optional(
    Schema.Array(Schema.Struct({ ...Call.fields, status: Text, resultDisplay: Schema.optional(Schema.Unknown) })),
  ),
})
const Stored = Schema.Struct({ ...Message.fields, ...Dated.fields })
type Stored = typeof Stored.Type
const decodeStored = Schema.decodeOption(Schema.parseJson(Stored))
const TIME_OF_MESSAGE = /^\{"id":"[^"]*","timestamp":"([^"]*)"/
const decodeRewind = Schema.decodeOption(Schema.parseJson(Schema.Struct({ $rewindTo: Schema.String })))
const showsEdit = Schema.is(
  Schema.Struct({ filePath: Schema.String, originalContent: Schema.NullOr(Schema.String), newContent: Schema.String }),
)

const storedCall = (call: NonNullable<Stored["toolCalls"]>[number], cwd: string, at: string): Recorded => {
  const { output, error } = call.result?.[0]?.functionResponse?.response ?? {}
  const edit = showsEdit(call.resultDisplay) ? call.resultDisplay : undefined
  const diff = edit && {
    type: "diff",
    path: edit.filePath,
    oldText: edit.originalContent ?? "",
    newText: edit.newContent,
  }
  const rawOutput = output ?? error
  const fields = { toolCallId: call.id, name: call.name.replace(/^mcp_/, ""), rawInput: call.args }
  const known = annotate({ ...fields, ...(rawOutput && { rawOutput }), ...(diff && { kind: "edit", content: [diff] }) })
  const status = call.status === "success" ? "completed" : call.status === "error" ? "failed" : "interrupted"
  return recordedCall(known, [], { cwd, at, status })
}

function* recordsOf(message: Stored, next: Stored | undefined, cwd: string, estimates: Estimates): Generator<Recorded> {
  const { id, type, timestamp: at, model = null, tokens, thoughts = [], toolCalls = [] } = message
  const text = wordsOf(message)
  const asides = estimates.take(message)
  if (next !== undefined && takesSummary(next)) {
    return yield { type: "item", at, body: { type: "compaction", trigger: "auto", strategy: "native", summary: text } }
  }
  if (isPrompt(message)) {
    yield { type: "run_start", key: id, kind: "turn", at, prompt: { text, images: [] } }
  }
  if (type !== "gemini" || tokens === undefined) return
  const thought = thoughts.flatMap(({ subject, description }) => [subject, description].filter(Boolean)).join("\n\n")
  if (thought !== "") yield { type: "item", at, body: { type: "reasoning", text: thought } }
  if (text !== "") yield { type: "item", at, body: { type: "assistant_message", text } }
  for (const call of toolCalls) yield storedCall(call, cwd, at)
  yield { type: "usage", at, model, usage: tokensIn(usageOf(tokens)) }
  if (asides !== null) yield { type: "usage", at, model, usage: asides, isEstimate: true }
  if (toolCalls.length === 0) yield { type: "answered", at, tip: id }
}

const recordsIn = async (file: string, { since, keptUntil, cwd }: Parameters<ReadRecords>[1]) => {
  const messages = new Map<string, Stored>()
  /** Those that a rewind took back, and those after which the session lost some of what the thread has. */
  const [rewound, diverging] = [new Set<string>(), new Set<string | undefined>()]
  for await (const bytes of (await stat(file)).mtimeMs < since ? [] : linesFrom(file, 0)) {
    const isNew = Date.parse(TIME_OF_MESSAGE.exec(bytes.toString("utf8", 0, 200))?.[1] ?? "") >= since
    const message = isNew ? Option.getOrNull(decodeStored(bytes.toString())) : null
    if (message !== null) messages.set(message.id, message)
    const rewind = bytes.includes("$rewindTo") ? Option.getOrNull(decodeRewind(bytes.toString())) : null
    if (rewind === null) continue
    const ids = [...messages.keys()]
    // It takes back a prompt whose first request has failed, so that was no turn.
    if (rewind.$rewindTo === ids.at(-1) && messages.get(rewind.$rewindTo)?.type === "user") {
      messages.delete(rewind.$rewindTo)
      continue
    }
    const isOwn = Date.parse(messages.get(rewind.$rewindTo)?.timestamp ?? "") > keptUntil
    if (isOwn) for (const id of ids.slice(ids.indexOf(rewind.$rewindTo))) rewound.add(id)
    else diverging.add(ids.at(-1))
  }
  const estimates = new Estimates()
  return [...messages.values()].flatMap((message, at, all): ReadonlyArray<Recorded> => {
    const found = [...recordsOf(message, all[at + 1], cwd, estimates)].filter(
      ({ type }) => !rewound.has(message.id) || type === "usage",
    )
    return diverging.has(message.id) ? [...found, { type: "diverged", at: message.timestamp }] : found
  })
}

export const records: Program["records"] =
  ({ env }) =>
  (sessionId, query) =>
    onDisk("Gemini CLI's session could not be read", async () => {
      const [file] = await sessionFiles(env, sessionId)
      return file === undefined ? [] : recordsIn(file, query)
    })
