const HEADING = "diff --git "

const ESCAPES: Readonly<Record<string, string>> = { a: "\x07", b: "\b", t: "\t", n: "\n", v: "\v", f: "\f", r: "\r" }

/** Git puts a name with unusual bytes in quotes, and escapes those as C does. */
const unquoted = (name: string): string => {
  if (!name.startsWith('"')) return name
  const bytes = Buffer.from(name.slice(1, -1))
    .toString("latin1")
    .replace(/\\([0-7]{3}|.)/g, (_, code: string) =>
      code.length === 3 ? String.fromCharCode(Number.parseInt(code, 8)) : (ESCAPES[code] ?? code),
    )
  return Buffer.from(bytes, "latin1").toString()
}

/** There are no renames, so the heading has the same name twice, and a space in it does not mislead. */
const pathOf = (part: string): string => {
  const names = part.slice(HEADING.length, part.indexOf("\n"))
  return unquoted(names.slice(0, (names.length - 1) / 2)).slice("a/".length)
}

/** The parts of a patch that are about the paths. A remark before the first part stays. */
export const partsAbout = (patch: string, paths: ReadonlySet<string>): string =>
  patch
    .split(/(?<=\n)(?=diff --git )/)
    .filter((part) => !part.startsWith(HEADING) || paths.has(pathOf(part)))
    .join("")
