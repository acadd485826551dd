/** Turns a user's message and its attachments into what a model gets. */
import { isUtf8 } from "node:buffer"
import type { Stats } from "node:fs"
import type { Attachment, StorageFailed } from "@heddle/contracts"
import * as Effect from "effect/Effect"
import { isImage } from "../provider/images.ts"
import type { Image, Prompt } from "../provider/port.ts"
import type { Query, Transaction } from "../store/Database.ts"
import { FILE_BLOB, readBlob } from "../store/log/blobs.ts"

/** In the thread's folder. */
export const ATTACHED = ".heddle-attachments"

/** Every copy gets this time, so one with another has been edited. */
export const COPIED_AT = new Date("2000-01-01T00:00:00Z")

export const isUnedited = (stats: Stats | undefined): boolean => stats?.mtimeMs === COPIED_AT.getTime()

/** What can go into a prompt neither as an image nor as text. A PDF or an archive may be valid UTF-8 by chance. */
export const needsFile = (mimeType: string, bytes: Buffer): boolean =>
  !isImage(mimeType) && (!isUtf8(bytes) || bytes.includes(0) || bytes.toString("latin1", 0, 5) === "%PDF-")

export const isAttachedFile = ({ blobId }: Attachment): boolean => blobId.startsWith(FILE_BLOB)

/** Relative, so that it holds in a fork's folder too, and with a name that needs no quoting in a shell. */
export const pathOfFile = ({ blobId, name }: Attachment): string => {
  const plain = [...name.replace(/[^\p{L}\p{N}.-]+/gu, "_")]
    .slice(-60)
    .join("")
    .replace(/^[.-]*$|^[.-]+/, "_")
  return `${ATTACHED}/${blobId.slice(FILE_BLOB.length, FILE_BLOB.length + 12)}/${plain}`
}

/** The fence is longer than any run of backticks in the file, so the file cannot end it. */
const fenced = (name: string, content: string): string => {
  let longest = 2
  for (const [run] of content.matchAll(/`{3,}/g)) longest = Math.max(longest, run.length)
  const fence = "`".repeat(longest + 1)
  return `Attached file ${JSON.stringify(name)}:\n${fence}\n${content}\n${fence}`
}

interface Message {
  readonly text: string
  readonly attachments: ReadonlyArray<Attachment>
}

const withAttachments = (message: Message): Query<Prompt> =>
  Effect.gen(function* () {
    const texts = message.text === "" ? [] : [message.text]
    const images: Array<Image> = []
    for (const attachment of message.attachments) {
      const { name, mimeType, size, blobId } = attachment
      if (isAttachedFile(attachment)) {
        texts.push(
          `Attached file ${JSON.stringify(name)} (${size} bytes) is in the working folder, at ${pathOfFile(attachment)}`,
        )
        continue
      }
      const blob = yield* readBlob(blobId)
      if (blob === null) return yield* Effect.dieMessage(`Attachment ${blobId} is missing from the store`)
      if (isImage(mimeType)) images.push({ mimeType, base64: blob.data.toString("base64") })
      else texts.push(fenced(name, blob.data.toString("utf8")))
    }
    return { text: texts.join("\n\n"), images }
  })

/** A user's message as a model gets it: images as images, and after the words each text, and the path of any other file. */
export const promptOf = (read: Transaction, message: Message): Effect.Effect<Prompt, StorageFailed> =>
  message.attachments.length === 0 ? Effect.succeed({ text: message.text, images: [] }) : read(withAttachments(message))
