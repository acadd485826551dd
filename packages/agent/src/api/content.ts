import { type ImageType, isImage } from "@heddle/core"
import type { ImagePart, TextPart, ToolResult } from "./port.ts"

/** Stands where an API demands text and the conversation has none. */
export const NO_CONTENT = "(no content)"

export const isBlank = (text: string): boolean => text.trim() === ""

/** Clipping can leave half of a surrogate pair, which servers refuse as invalid JSON. */
export const wellFormed = (text: string): string => text.replace(/\p{Cs}/gu, "\ufffd")

export const resultText = ({ output }: ToolResult): string => (isBlank(output) ? NO_CONTENT : wellFormed(output))

export type UserPart = TextPart | (ImagePart & { readonly mimeType: ImageType })

/** What can be sent of a user's message: never nothing, no blank text, and a note for an image that no model reads. */
export const sendableParts = (parts: ReadonlyArray<TextPart | ImagePart>): ReadonlyArray<UserPart> => {
  const sendable = parts.flatMap((part): ReadonlyArray<UserPart> => {
    if (part.type === "text") return isBlank(part.text) ? [] : [{ type: "text", text: wellFormed(part.text) }]
    const { mimeType } = part
    if (isImage(mimeType)) return [{ ...part, mimeType }]
    return [{ type: "text", text: `[An image of type ${part.mimeType} was left out: the model cannot read it.]` }]
  })
  return sendable.length > 0 ? sendable : [{ type: "text", text: NO_CONTENT }]
}
