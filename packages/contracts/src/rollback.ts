import * as Schema from "effect/Schema"
import { optional } from "./fields.ts"
import { FileChange } from "./items.ts"
import { LeftAlone } from "./leftAlone.ts"

/** The commit is null before the first, and the branch is null while `HEAD` is detached. */
export const GitHead = Schema.Struct({
  commit: Schema.NullOr(Schema.String),
  branch: Schema.NullOr(Schema.String),
}).annotations({ identifier: "GitHead" })
export type GitHead = typeof GitHead.Type

export const RollbackPreview = Schema.Struct({
  files: Schema.Array(FileChange),
  /** The paths that need `force` or `forcePaths`. */
  conflicts: Schema.Array(Schema.String),
  /** Why they do, in sentences. */
  reason: optional(Schema.String),
  leftAlone: Schema.Array(LeftAlone),
  /** Where `HEAD` moves, if the repository is reset. */
  git: optional(Schema.Struct({ from: GitHead, to: GitHead })),
}).annotations({ identifier: "RollbackPreview" })
export type RollbackPreview = typeof RollbackPreview.Type
