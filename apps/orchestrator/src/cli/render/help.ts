import type { Parameter, Syntax } from "../syntax/describe.ts"
import type { Look } from "./look.ts"
import { indent, table } from "./text.ts"

const section = (title: string, rows: ReadonlyArray<ReadonlyArray<string>>, look: Look): ReadonlyArray<string> =>
  rows.length === 0 ? [] : ["", look.bold(title), ...indent(table(rows))]

const slot = ({ name, required, repeats }: Parameter): string => (required ? name : `[${name}${repeats ? "..." : ""}]`)

const row = ({ name, placeholder, description }: Parameter) => [
  placeholder === null ? name : `${name} ${placeholder}`,
  description,
]

export const renderOverview = (commands: ReadonlyArray<Syntax>, look: Look): ReadonlyArray<string> => [
  "Durable, forkable threads for coding agents.",
  "",
  `${look.bold("Usage:")} heddle COMMAND [options]`,
  ...section(
    "Commands:",
    commands.map(({ name, summary }) => [name, summary]),
    look,
  ),
  "",
  "Name a thread by its id, the start of its id, or its title.",
  "`heddle COMMAND --help` lists the options. `heddle demo` is a good start.",
]

export const renderHelp = (syntax: Syntax, look: Look): ReadonlyArray<string> => [
  `${syntax.summary}.`,
  "",
  [look.bold("Usage:"), "heddle", syntax.name, ...syntax.args.map(slot)].join(" ") +
    (syntax.options.length === 0 ? "" : " [options]"),
  ...section("Arguments:", syntax.args.map(row), look),
  ...section("Options:", syntax.options.map(row), look),
  ...(syntax.notes.length === 0 ? [] : ["", ...syntax.notes]),
]
