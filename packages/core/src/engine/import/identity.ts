import { createHash } from "node:crypto"
import type { SessionFacts, SessionPart } from "../../provider/importer.ts"

export const hashOf = (...values: ReadonlyArray<unknown>): string =>
  createHash("sha256").update(JSON.stringify(values)).digest("base64url").slice(0, 22)

/** The same wherever the file is moved to. It is a hash, since it outlives a thread that is deleted. */
export const sessionKeyOf = ({ format, nativeId }: SessionFacts, path: string): string =>
  hashOf(format, nativeId ?? path)

/** The digest of a session up to and with this part. Two readings that agree at a run's end agree on all before it. */
export const digestWith = (digest: string, part: SessionPart): string => {
  switch (part.type) {
    case "run_start":
      return hashOf(digest, part.key, part.kind, part.prompt)
    case "item":
      return part.aside ? digest : hashOf(digest, part.body, part.status)
    case "usage":
      return part.spentIn === undefined ? hashOf(digest, part.usage) : digest
    case "run_end":
      return hashOf(digest, part.outcome)
    case "session":
    case "problem":
      return digest
  }
}
