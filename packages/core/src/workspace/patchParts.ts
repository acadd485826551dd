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

export interface PatchPart {
  /** Empty for a remark before the first file, such as that the patch was cut. */
  readonly path: string
  readonly text: string
}

export const partsOf = (patch: string): ReadonlyArray<PatchPart> =>
  patch.split(/(?<=\n)(?=diff --git )/).map((text) => ({ path: text.startsWith(HEADING) ? pathOf(text) : "", text }))
