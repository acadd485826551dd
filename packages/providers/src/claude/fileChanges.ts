import { isAbsolute, relative, resolve, sep } from "node:path"
import type { FileChange, JsonObject } from "@heddle/contracts"
import { formatHunks, unifiedDiff } from "@heddle/core/diff"
import * as Option from "effect/Option"
import * as Schema from "effect/Schema"
import type { Patch } from "./messages.ts"

const decodeEdit = Schema.decodeUnknownOption(
  Schema.Union(
    Schema.Struct({ name: Schema.Literal("Write"), file_path: Schema.String, content: Schema.String }),
    Schema.Struct({
      name: Schema.Literal("Edit"),
      file_path: Schema.String,
      old_string: Schema.String,
      new_string: Schema.String,
      replace_all: Schema.optional(Schema.Boolean),
    }),
    Schema.Struct({ name: Schema.Literal("NotebookEdit"), notebook_path: Schema.String, new_source: Schema.String }),
  ),
)

export type FileEdit = Option.Option.Value<ReturnType<typeof decodeEdit>>

/** The edit that a tool call makes, or null if it is any other call. */
export const fileEditOf = (name: string, input: JsonObject): FileEdit | null =>
  Option.getOrNull(decodeEdit({ ...input, name }))

const shownPath = (edit: FileEdit, cwd: string): string => {
  const absolute = resolve(cwd, edit.name === "NotebookEdit" ? edit.notebook_path : edit.file_path)
  const inside = relative(cwd, absolute)
  return inside.split(sep)[0] === ".." || isAbsolute(inside) ? absolute : inside
}

const beforeAndAfter = (edit: FileEdit, original: string | null | undefined): readonly [string, string] => {
  if (edit.name === "NotebookEdit") return ["", edit.new_source]
  if (edit.name === "Write") return [original ?? "", edit.content]
  const { old_string: from, new_string: to } = edit
  if (from === "" || typeof original !== "string" || !original.includes(from)) return [from, to]
  // A function, since a replacement string gives `$&` a meaning.
  return [original, edit.replace_all === true ? original.replaceAll(from, () => to) : original.replace(from, () => to)]
}

/** What an edit is about to do. `original` is the file's text: null if there is none, undefined if unknown. */
export const proposedChange = (edit: FileEdit, cwd: string, original?: string | null): FileChange => ({
  path: shownPath(edit, cwd),
  kind: original === null ? "added" : "modified",
  diff: unifiedDiff(...beforeAndAfter(edit, original)),
})

/** What an edit did, by Claude Code's own account. It gives no patch for a file that it created. */
export const appliedChange = (edit: FileEdit, cwd: string, patch: Patch | null): FileChange => {
  if (patch?.type === "create") return proposedChange(edit, cwd, null)
  if (patch === null) return proposedChange(edit, cwd)
  return { path: shownPath(edit, cwd), kind: "modified", diff: formatHunks(patch.structuredPatch) }
}
