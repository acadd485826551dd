import { isTooDeep, type JsonObject, LIMITS, overLimit } from "@heddle/contracts"
import type { ProviderItem } from "../../provider/port.ts"
import { type Blob, makeBlob } from "../../store/log/blobs.ts"

interface Bounded {
  readonly body: ProviderItem
  readonly blobs: ReadonlyArray<Blob>
}

/** The index, or the one before it if it would split a surrogate pair. Model APIs refuse half of one. */
const boundaryAt = (text: string, index: number): number =>
  (text.codePointAt(index - 1) ?? 0) > 0xffff ? index - 1 : index

const bothEnds = (text: string, limit: number): string => {
  const half = Math.floor(limit / 2)
  if (text.length <= 2 * half) return text
  const from = boundaryAt(text, half)
  const to = boundaryAt(text, text.length - half)
  return `${text.slice(0, from)}\n[… ${to - from} characters left out …]\n${text.slice(to)}`
}

/** Null if it is nested too deeply. A cycle throws, since only a faulty driver can report one. */
const shallowJson = (input: unknown): string | null => {
  try {
    const json = JSON.stringify(input) ?? ""
    return isTooDeep(input) ? null : json
  } catch (error) {
    if (error instanceof RangeError) return null
    throw error
  }
}

const withBoundedInput = (threadId: string, item: ProviderItem): Bounded => {
  const most = LIMITS.inlineInputCharacters
  if (item.type === "tool_call") {
    const json = shallowJson(item.input)
    if (json === null)
      return { body: { ...item, input: { abridged: `The input is ${overLimit("jsonDepth")}.` } }, blobs: [] }
    if (json.length <= most) return { body: item, blobs: [] }
    const blob = makeBlob(threadId, "application/json", Buffer.from(json))
    const input = { abridged: bothEnds(json, LIMITS.inlineOutputCharacters) }
    return { body: { ...item, input, inputBlobId: blob.id }, blobs: [blob] }
  }
  if (item.type !== "file_change" || item.changes.reduce((sum, { diff }) => sum + (diff?.length ?? 0), 0) <= most)
    return { body: item, blobs: [] }
  const blob = makeBlob(threadId, "application/json", Buffer.from(JSON.stringify(item.changes)))
  const share = Math.min(LIMITS.inlineOutputCharacters, most / item.changes.length)
  const changes = item.changes.map((change) =>
    change.diff ? { ...change, diff: bothEnds(change.diff, share) } : change,
  )
  return { body: { ...item, changes, changesBlobId: blob.id }, blobs: [blob] }
}

/** Moves a long tool output, input or diff into a blob, so that a page of items stays small. The item keeps both ends. */
export const withBoundedOutput = (
  threadId: string,
  item: ProviderItem,
  limit: number = LIMITS.inlineOutputCharacters,
): Bounded => {
  const { body, blobs } = withBoundedInput(threadId, item)
  if (body.type !== "tool_call" || body.output === null) return { body, blobs }
  const output = bothEnds(body.output, Math.min(limit, LIMITS.inlineOutputCharacters))
  if (output === body.output) return { body, blobs }
  const blob = makeBlob(threadId, "text/plain", Buffer.from(body.output))
  return { body: { ...body, output, outputBlobId: blob.id }, blobs: [...blobs, blob] }
}

/** The fields of a finished item that are not stored already with its start. */
export const changedFields = (started: JsonObject, finished: JsonObject): JsonObject =>
  Object.fromEntries(
    Object.entries(finished).filter(
      ([name, value]) => value !== undefined && JSON.stringify(value) !== JSON.stringify(started[name]),
    ),
  )
