import * as Effect from "effect/Effect"
import * as Predicate from "effect/Predicate"
import { CallEnded, failure } from "../tool.ts"

export const codeOf = (cause: unknown): string | null =>
  Predicate.hasProperty(cause, "code") && typeof cause.code === "string" ? cause.code : null

const complaints = new Map([
  ["ENOENT", "does not exist. Use search to find the right path"],
  ["ENOTDIR", "has a file where a folder should be"],
  ["EACCES", "cannot be used: permission denied"],
  ["EPERM", "cannot be used: permission denied"],
  ["ELOOP", "is a loop of symbolic links"],
])

/** Does file system work on `path`, and words whatever goes wrong for the model. */
export const onPath = <A>(path: string, work: (signal: AbortSignal) => Promise<A>): Effect.Effect<A, CallEnded> =>
  Effect.tryPromise({
    try: work,
    catch: (cause) => {
      if (cause instanceof CallEnded) return cause
      return failure(`${path} ${complaints.get(codeOf(cause) ?? "") ?? `cannot be used: ${cause}`}.`)
    },
  })
