import * as Args from "@effect/cli/Args"
import type * as Command from "@effect/cli/Command"
import type { HelpDoc } from "@effect/cli/HelpDoc"
import type { Span } from "@effect/cli/HelpDoc/Span"
import * as Options from "@effect/cli/Options"
import type { Usage } from "@effect/cli/Usage"
import * as Option from "effect/Option"

export interface Parameter {
  /** `--title` for an option, `THREAD` for an argument. */
  readonly name: string
  /** What stands for an option's value, or null if it takes none. */
  readonly placeholder: string | null
  readonly description: string
  readonly required: boolean
  readonly repeats: boolean
}

export interface Syntax {
  readonly name: string
  readonly summary: string
  readonly notes: ReadonlyArray<string>
  readonly args: ReadonlyArray<Parameter>
  readonly options: ReadonlyArray<Parameter>
}

const spanText = (span: Span): string => {
  if (span._tag === "Sequence") return spanText(span.left) + spanText(span.right)
  return typeof span.value === "string" ? span.value : spanText(span.value)
}

export const paragraphsOf = (doc: HelpDoc): ReadonlyArray<string> => {
  switch (doc._tag) {
    case "Paragraph":
      return [spanText(doc.value)]
    case "Sequence":
      return [...paragraphsOf(doc.left), ...paragraphsOf(doc.right)]
    case "DescriptionList":
      return doc.definitions.flatMap(([, definition]) => paragraphsOf(definition))
    default:
      return []
  }
}

const parameterOf = (usage: Usage, help: HelpDoc): Parameter => {
  switch (usage._tag) {
    case "Optional":
      return { ...parameterOf(usage.usage, help), required: false }
    case "Repeated":
      return { ...parameterOf(usage.usage, help), required: false, repeats: true }
    case "Named":
      return {
        name: usage.names.join().replace(/^<(.*)>$/, "$1"),
        placeholder: Option.getOrNull(usage.acceptedValues),
        // The paragraphs around ours are the library's own, such as "A user-defined piece of text."
        description: paragraphsOf(help)[1] ?? "",
        required: true,
        repeats: false,
      }
    default:
      throw new Error(`A command's parameters must each be one option or argument, not ${usage._tag}`)
  }
}

/** Reads the parameters back from their parsers, so that help and parsing cannot disagree. */
export const parametersOf = (config: Command.Command.Config): Pick<Syntax, "args" | "options"> => {
  const parsers: ReadonlyArray<unknown> = Object.values(config)
  return {
    args: parsers.filter(Args.isArgs).map((arg) => parameterOf(Args.getUsage(arg), Args.getHelp(arg))),
    options: parsers
      .filter(Options.isOptions)
      .map((option) => parameterOf(Options.getUsage(option), Options.getHelp(option))),
  }
}
