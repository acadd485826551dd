import { createReadStream } from "node:fs"
import { stat } from "node:fs/promises"
import { ImportFailed, type SessionFormat } from "@heddle/contracts"
import { isRecord } from "effect/Predicate"
import { bytesOf, isPacked } from "./bytes.ts"
import { decodeLine, isOldestHeader } from "./codex/lines.ts"
import { type Found, recordsIn } from "./jsonl.ts"

const HEAD_BYTES = 4096
const MAX_BAD_LINES = 200
const ATIF_MARK = /"schema_version"\s*:\s*"ATIF/
const WANTED = "a Claude Code session, a Codex rollout or an ATIF trajectory"

export const FORMAT_NAMES = { claude: "a Claude Code session", codex: "a Codex rollout", atif: "an ATIF trajectory" }

const packed = (how: string) => `is compressed (${how}). Unpack it first.`

/** By the first bytes, in hex. */
const SIGNATURES: ReadonlyArray<readonly [RegExp, string]> = [
  [/^1f8b/, packed("gzip")],
  [/^504b0304/, packed("zip")],
  [/^fd377a585a00/, packed("xz")],
  [/^425a683[1-9]/, packed("bzip2")],
  [/^53514c69746520666f726d6174/, `is a SQLite database, not ${WANTED}.`],
  [/^(fffe0000|0000feff)/, "is UTF-32 text. Save it as UTF-8."],
  [/^(fffe|feff|((?!00)..00){4}|(00(?!00)..){4})/, "is UTF-16 text. Save it as UTF-8."],
]

/** What a file begins with, once it is unpacked. */
const unpackedHeadOf = async (path: string): Promise<Buffer> => {
  for await (const chunk of bytesOf(path)) if (chunk.length > 0) return chunk.subarray(0, HEAD_BYTES)
  return Buffer.alloc(0)
}

const formatOf = ({ value }: Found): SessionFormat | null => {
  const { type, message, payload, schema_version: version } = value
  if (typeof version === "string" && version.startsWith("ATIF")) return "atif"
  if ((type === "user" || type === "assistant") && isRecord(message) && "content" in message) return "claude"
  const known = decodeLine(value).payload.type !== "unknown" && (isRecord(payload) || isOldestHeader(value))
  return known || value.record_type === "state" ? "codex" : null
}

/** A trajectory is one JSON value, of any size and with its keys in any order. */
const hasAtifMark = async (path: string): Promise<boolean> => {
  let carried = ""
  for await (const chunk of createReadStream(path, "latin1")) {
    carried = carried.slice(-200) + chunk
    if (ATIF_MARK.test(carried)) return true
  }
  return false
}

/** What a file holds, by its content. It throws `ImportFailed`, with the cause, for anything else. */
export const detectFormat = async (path: string): Promise<SessionFormat> => {
  const refusal = (cause: string) => new ImportFailed({ message: `${path} ${cause}` })
  const info = await stat(path)
  if (info.isDirectory()) throw refusal("is a folder. Name a session file in it.")
  if (!info.isFile()) throw refusal("is a pipe or a device. Save it to a file first.")
  const head = await unpackedHeadOf(path)
  const signed = SIGNATURES.find(([signature]) => signature.test(head.toString("hex", 0, 16)))
  if (signed !== undefined) throw refusal(signed[1])

  const text = head.toString().trimStart()
  if (/^\[\s*[{\]]/.test(text)) throw refusal(`is a JSON array, not ${WANTED}.`)

  let [records, bad, claudeNotes] = [0, 0, false]
  for await (const found of recordsIn(path)) {
    if (found.type === "problem") {
      if (++bad === MAX_BAD_LINES) break
      continue
    }
    const format = formatOf(found)
    if (format === "atif" && (await isPacked(path))) throw refusal(packed("zstd"))
    if (format !== null) return format
    records++
    claudeNotes ||= "type" in found.value && ("sessionId" in found.value || "leafUuid" in found.value)
  }

  if (records + bad === 0) throw refusal("is empty.")
  if (await isPacked(path)) throw refusal(packed("zstd"))
  if (text.startsWith("{") && (await hasAtifMark(path))) return "atif"
  if (claudeNotes) throw refusal("is a Claude Code file that holds no conversation.")
  if (head.some((byte) => byte < 9)) throw refusal(`is a binary file, not ${WANTED}.`)
  if (!text.startsWith("{")) throw refusal(`is text that is not JSON records, so not ${WANTED}.`)
  if (bad === 0) throw refusal(`is JSON of another kind, not ${WANTED}.`)
  throw refusal(`is not ${WANTED}: it is JSON of another kind, or its records are torn or not one to a line.`)
}
