import type { SavedFiles } from "@heddle/contracts"
import type { Look } from "./look.ts"
import { indent, oneLine } from "./text.ts"

const CAUSES: Readonly<Record<string, string>> = {
  rollback: "overwritten by a rollback",
  restore: "overwritten by a restore",
  revert: "edited while a restore was cut off",
}

export const renderSaved = ({ id, at, cause, paths }: SavedFiles, look: Look): ReadonlyArray<string> => [
  `${id}  ${CAUSES[cause] ?? oneLine(cause)}  ${look.dim(oneLine(at))}`,
  ...indent(paths.map(oneLine)),
]
