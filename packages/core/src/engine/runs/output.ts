import type { JsonObject } from "@heddle/contracts"
import type { ProviderItem } from "../../provider/port.ts"
import { type Blob, makeBlob } from "../../store/blobs.ts"

/** Tool output up to this many characters stays in its item. */
export const INLINE_OUTPUT = 32_000

/** Moves a long tool output into a blob, so that a page of items stays small. The item keeps both ends. */
export const withBoundedOutput = (
  threadId: string,
  item: ProviderItem,
): { readonly body: ProviderItem; readonly blobs: ReadonlyArray<Blob> } => {
  if (item.type !== "tool_call" || item.output === null || item.output.length <= INLINE_OUTPUT)
    return { body: item, blobs: [] }
  const blob = makeBlob(threadId, "text/plain", Buffer.from(item.output))
  const omitted = `\n[… ${item.output.length - INLINE_OUTPUT} characters left out …]\n`
  const output = item.output.slice(0, INLINE_OUTPUT / 2) + omitted + item.output.slice(-INLINE_OUTPUT / 2)
  return { body: { ...item, output, outputBlobId: blob.id }, blobs: [blob] }
}

/** The fields of a finished item that are not stored already with its start. */
export const changedFields = (started: JsonObject, finished: JsonObject): JsonObject =>
  Object.fromEntries(
    Object.entries(finished).filter(
      ([name, value]) => value !== undefined && JSON.stringify(value) !== JSON.stringify(started[name]),
    ),
  )
