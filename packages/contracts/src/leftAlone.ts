import * as Schema from "effect/Schema"
import { openLiteral } from "./fields.ts"

/**
 * Something that a rollback does not put back. `detail` is a path, with a slash after a folder's, or for a commit, a
 * branch, a stash or a process its name and a few words. `edited` is a file that somebody saved during the rollback.
 */
export const LeftAlone = Schema.Struct({
  kind: openLiteral(
    "commit",
    "branch",
    "stash",
    "staged",
    "ignored",
    "repository",
    "too_large",
    "unreadable",
    "process",
    "edited",
  ),
  detail: Schema.String,
}).annotations({ identifier: "LeftAlone" })
export type LeftAlone = typeof LeftAlone.Type
