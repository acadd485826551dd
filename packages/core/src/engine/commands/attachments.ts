import { isUtf8 } from "node:buffer"
import { type Attachment, type DispatchMessage, InvalidRequest, NotSupported } from "@heddle/contracts"
import * as Either from "effect/Either"
import { isImage } from "../../history/prompt.ts"
import { type Blob, makeBlob } from "../../store/blobs.ts"

export interface AcceptedAttachment {
  readonly attachment: Attachment
  readonly blob: Blob
}

/** Refuses what the model could not be given, so that the thread never shows more than the model gets. */
export const acceptAttachments = ({
  threadId,
  attachments = [],
}: DispatchMessage): Either.Either<ReadonlyArray<AcceptedAttachment>, InvalidRequest | NotSupported> =>
  Either.all(
    attachments.map(
      ({ name, mimeType, data }, index): Either.Either<AcceptedAttachment, InvalidRequest | NotSupported> => {
        const field = `attachments[${index}]`
        const bytes = Buffer.from(data, "base64")
        if (isImage(mimeType) && bytes.length === 0) {
          return Either.left(
            new InvalidRequest({ field, message: `${field}: the image "${name}" is empty. Give its bytes as base64.` }),
          )
        }
        if (!isImage(mimeType) && !isUtf8(bytes)) {
          const message = `${field}: "${name}" is neither UTF-8 text nor a PNG, JPEG, GIF or WebP image. Put it in the thread's folder, and name it in the message.`
          return Either.left(new NotSupported({ field, message }))
        }
        const blob = makeBlob(threadId, mimeType, bytes)
        return Either.right({ attachment: { name, mimeType, size: bytes.length, blobId: blob.id }, blob })
      },
    ),
  )
