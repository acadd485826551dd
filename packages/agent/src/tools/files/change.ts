import { isUtf8 } from "node:buffer"
import { resolve } from "node:path"
import type { FileChange } from "@heddle/contracts"
import { unifiedDiff } from "@heddle/core/diff"
import * as Effect from "effect/Effect"
import type { Approve } from "../approvals.ts"
import type { ToolCallContext, ToolOutcome } from "../port.ts"
import { type CallEnded, completed, failure } from "../tool.ts"
import { isBinary, readWhole, writeWhole } from "./disk.ts"
import { codeOf, onPath } from "./errors.ts"
import { locate, nameFrom, type Place } from "./paths.ts"

export interface Revision {
  readonly text: string
  /** What the model is told once it is written. */
  readonly summary: string
}

/** Changes one file to what `revise` makes of its text, which is null if there is no such file. */
export type ChangeFile = (
  path: string,
  revise: (before: string | null) => Effect.Effect<Revision, CallEnded>,
  context: ToolCallContext,
) => Effect.Effect<ToolOutcome, CallEnded>

const inspect = (cwd: string, path: string): Effect.Effect<{ place: Place; text: string | null }, CallEnded> =>
  onPath(path, async () => {
    const place = await locate(cwd, path)
    const bytes = await readWhole(place).catch((cause) => (codeOf(cause) === "ENOENT" ? null : Promise.reject(cause)))
    if (bytes !== null && (isBinary(bytes) || !isUtf8(bytes))) {
      throw failure(`${path} is not UTF-8 text, and changing it as text would corrupt it. Use shell instead.`)
    }
    return { place, text: bytes?.toString() ?? null }
  })

/** Git runs what its hooks and config name, so a write there is as good as a command. */
const isInGit = (name: string): boolean => name.toLowerCase().split("/").includes(".git")

export const makeChangeFile =
  (cwd: string, approve: Approve): ChangeFile =>
  (path, revise, context) =>
    Effect.gen(function* () {
      const { place, text: before } = yield* inspect(cwd, path)
      const { text, summary } = yield* revise(before)
      if (text === before) return completed(`${path} already has this content.`)

      const kind = before === null ? "added" : "modified"
      const changes: ReadonlyArray<FileChange> = [{ path: place.name, kind, diff: unifiedDiff(before ?? "", text) }]
      if (isInGit(place.name) || isInGit(nameFrom(cwd, resolve(cwd, path)))) {
        const reason = "This file is inside .git, where a change can make git run programs."
        yield* approve(`git file ${place.name}`, { kind: "file_change", changes, reason }, context)
      } else yield* approve("edits", { kind: "file_change", changes }, context)

      // An approval can take hours, and it covers only the diff that was shown.
      const now = yield* inspect(cwd, path)
      if (now.place.real !== place.real || now.text !== before) {
        return yield* failure(`${path} changed while this call waited, so nothing was written. Read it again.`)
      }
      yield* Effect.uninterruptible(onPath(path, () => writeWhole(place, text)))
      return { ...completed(summary), changes }
    })
