import { type Attachment, type DispatchMessage, InvalidRequest } from "@heddle/contracts"
import * as Either from "effect/Either"
import { needsFile } from "../../history/files.ts"
import { isImage } from "../../provider/images.ts"
import { type Blob, FILE_BLOB, makeBlob } from "../../store/log/blobs.ts"

export interface AcceptedAttachment {
  readonly attachment: Attachment
  readonly blob: Blob
}

/** How each kind of image begins, in hexadecimal. */
const SIGNATURES = [
  ["image/png", /^89504e470d0a1a0a/],
  ["image/jpeg", /^ffd8ff/],
  ["image/gif", /^474946383[79]61/],
  ["image/webp", /^52494646.{8}57454250/],
] as const

/** Why these bytes are not an image of that type, if they are not. An agent would drop them without a word. */
const imageFault = (mimeType: string, bytes: Buffer): string | null => {
  if (bytes.length === 0) return "is empty. Give its bytes as base64."
  const start = bytes.toString("hex", 0, 12)
  const actual = SIGNATURES.find(([, signature]) => signature.test(start))?.[0]
  if (actual === mimeType) return null
  return actual === undefined
    ? `does not hold ${mimeType} data. Attach a PNG, JPEG, GIF or WebP file.`
    : `is ${actual}, not ${mimeType}. Correct its type, or its file's extension.`
}

/** Refuses what the model could not be given, so that the thread never shows more than the model gets. */
export const acceptAttachments = ({
  threadId,
  attachments = [],
}: DispatchMessage): Either.Either<ReadonlyArray<AcceptedAttachment>, InvalidRequest> =>
  Either.all(
    attachments.map(({ name, mimeType, data }, index): Either.Either<AcceptedAttachment, InvalidRequest> => {
      const field = `attachments[${index}]`
      const bytes = Buffer.from(data, "base64")
      const fault = isImage(mimeType) ? imageFault(mimeType, bytes) : null
      if (fault !== null) {
        return Either.left(new InvalidRequest({ field, message: `${field}: the image "${name}" ${fault}` }))
      }
      const made = makeBlob(threadId, mimeType, bytes)
      const blob = needsFile(mimeType, bytes) ? { ...made, id: FILE_BLOB + made.id } : made
      return Either.right({ attachment: { name, mimeType, size: bytes.length, blobId: blob.id }, blob })
    }),
  )
