import * as Schema from "effect/Schema"
import type { ModelMessage } from "./dialect.ts"

/** The conversation that a request gave the model, however it was packed. */
export interface ReceivedHistory {
  /** Every prompt in order: those that the newest summary covers, then those after it. */
  readonly prompts: ReadonlyArray<string>
  /** How many of the prompts came by way of a summary. */
  readonly summarised: number
  /** The messages after the newest summary, with transcripts unpacked. */
  readonly messages: ReadonlyArray<ModelMessage>
}

const SUMMARY = /SUMMARY-OF (\[.*\]) END-SUMMARY/
const TRANSCRIPT = /<earlier-conversation>\n.*\n([^<]*)\n<\/earlier-conversation>/

const decodePrompts = Schema.decodeSync(Schema.parseJson(Schema.Array(Schema.String)))
const decodeLine = Schema.decodeSync(
  Schema.parseJson(Schema.Struct({ role: Schema.Literal("user", "assistant"), text: Schema.String })),
)

/** The scripted summary lists the prompts that it replaces, so a test can see through a compaction. */
export const summaryOf = (prompts: ReadonlyArray<string>): string => `SUMMARY-OF ${JSON.stringify(prompts)} END-SUMMARY`

export const isTranscript = (text: string): boolean => TRANSCRIPT.test(text)

const unpack = (message: ModelMessage): ReadonlyArray<ModelMessage> => {
  const transcript = message.role === "user" ? TRANSCRIPT.exec(message.text) : null
  if (transcript?.[1] === undefined) return [message]
  const rest = message.text.replace(TRANSCRIPT, "").trim()
  const lines = transcript[1].split("\n").map((line) => decodeLine(line))
  return rest === "" ? lines : [...lines, { role: "user", text: rest }]
}

export const receivedHistory = (received: ReadonlyArray<ModelMessage>): ReceivedHistory => {
  const all = received.flatMap(unpack)
  const summaryAt = all.findLastIndex((message) => SUMMARY.test(message.text))
  const covered = decodePrompts(SUMMARY.exec(all[summaryAt]?.text ?? "")?.[1] ?? "[]")
  const messages = all.slice(summaryAt + 1)
  const recent = messages.filter((message) => message.role === "user").map((message) => message.text)
  return { prompts: [...covered, ...recent], summarised: covered.length, messages }
}
