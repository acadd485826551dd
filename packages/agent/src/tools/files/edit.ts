import * as Effect from "effect/Effect"
import * as Schema from "effect/Schema"
import { type CallEnded, defineTool, failure, NonEmpty, optional, type Tool } from "../tool.ts"
import type { ChangeFile, Revision } from "./change.ts"
import { MAX_FILE_BYTES } from "./disk.ts"
import { occurrences, replaceSpans } from "./replace.ts"
import { counted } from "./text.ts"

const LINES_NAMED = 5

const Edit = Schema.Struct({
  path: NonEmpty,
  oldText: NonEmpty,
  newText: Schema.String,
  replaceAll: optional(Schema.Boolean),
})

const revise = (
  { path, oldText, newText, replaceAll }: typeof Edit.Type,
  before: string | null,
): Effect.Effect<Revision, CallEnded> => {
  if (before === null) return failure(`${path} does not exist. Use write to create it.`)
  if (oldText === newText) return failure("oldText and newText are the same, so there is nothing to change.")
  const spans = occurrences(before, oldText)
  if (spans.length === 0) {
    return failure(
      `oldText was not found in ${path}. Read the file, and copy the text exactly: with its whitespace, without line numbers.`,
    )
  }
  if (spans.length > 1 && !replaceAll) {
    const lines = spans.slice(0, LINES_NAMED).map(({ start }) => before.slice(0, start).split("\n").length)
    return failure(
      `oldText occurs ${spans.length} times in ${path}, at lines ${lines.join(", ")}${spans.length > LINES_NAMED ? ", …" : ""}. ` +
        "Include more of the text around it, or set replaceAll.",
    )
  }
  const { text, count } = replaceSpans(before, spans, newText)
  if (text.length > MAX_FILE_BYTES) return failure(`This would make ${path} too large for the file tools.`)
  return Effect.succeed({ text, summary: `Replaced ${counted(count, "occurrence")} in ${path}.` })
}

export const editTool = (changeFile: ChangeFile): Tool =>
  defineTool({
    name: "edit",
    description:
      "Replace oldText with newText in a file. oldText must match exactly, whitespace included, " +
      "and in one place only unless replaceAll is true.",
    readOnly: false,
    input: Edit,
    run: (edit, context) => changeFile(edit.path, (before) => revise(edit, before), context),
  })
