import type { JsonObject } from "@heddle/contracts"
import type { ProviderItem } from "../../provider/port.ts"
import { type Blob, makeBlob } from "../../store/blobs.ts"

/** Tool output up to this many characters stays in its item. */
export const INLINE_OUTPUT = 32_000

/** The index, or the one before it if it would split a surrogate pair. Model APIs refuse half of one. */
const boundaryAt = (text: string, index: number): number =>
  (text.codePointAt(index - 1) ?? 0) > 0xffff ? index - 1 : index

/** Moves a long tool output into a blob, so that a page of items stays small. The item keeps both ends. */
export const withBoundedOutput = (
  threadId: string,
  item: ProviderItem,
  limit = INLINE_OUTPUT,
): { readonly body: ProviderItem; readonly blobs: ReadonlyArray<Blob> } => {
  const half = Math.floor(Math.min(limit, INLINE_OUTPUT) / 2)
  if (item.type !== "tool_call" || item.output === null || item.output.length <= 2 * half)
    return { body: item, blobs: [] }
  const blob = makeBlob(threadId, "text/plain", Buffer.from(item.output))
  const from = boundaryAt(item.output, half)
  const to = boundaryAt(item.output, item.output.length - half)
  const output = `${item.output.slice(0, from)}\n[… ${to - from} characters left out …]\n${item.output.slice(to)}`
  return { body: { ...item, output, outputBlobId: blob.id }, blobs: [blob] }
}

/** The fields of a finished item that are not stored already with its start. */
export const changedFields = (started: JsonObject, finished: JsonObject): JsonObject =>
  Object.fromEntries(
    Object.entries(finished).filter(
      ([name, value]) => value !== undefined && JSON.stringify(value) !== JSON.stringify(started[name]),
    ),
  )
