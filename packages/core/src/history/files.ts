import { isUtf8 } from "node:buffer"
import type { Stats } from "node:fs"
import type { Attachment } from "@heddle/contracts"
import { isImage } from "../provider/images.ts"
import { FILE_BLOB } from "../store/log/blobs.ts"

/** In the thread's folder. */
export const ATTACHED = ".heddle-attachments"

/** Every copy gets this time, so one with another has been edited. */
export const COPIED_AT = new Date("2000-01-01T00:00:00Z")

export const isUnedited = (stats: Stats | undefined): boolean => stats?.mtimeMs === COPIED_AT.getTime()

/** What can go into a prompt neither as an image nor as text. A PDF or an archive may be valid UTF-8 by chance. */
export const needsFile = (mimeType: string, bytes: Buffer): boolean =>
  !isImage(mimeType) && (!isUtf8(bytes) || bytes.includes(0) || bytes.toString("latin1", 0, 5) === "%PDF-")

export const isFile = ({ blobId }: Attachment): boolean => blobId.startsWith(FILE_BLOB)

/** Relative, so that it holds in a fork's folder too, and with a name that needs no quoting in a shell. */
export const pathOfFile = ({ blobId, name }: Attachment): string => {
  const plain = [...name.replace(/[^\p{L}\p{N}.-]+/gu, "_")]
    .slice(-60)
    .join("")
    .replace(/^[.-]*$|^[.-]+/, "_")
  return `${ATTACHED}/${blobId.slice(FILE_BLOB.length, FILE_BLOB.length + 12)}/${plain}`
}
