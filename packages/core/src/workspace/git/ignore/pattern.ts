/** One line of an ignore file, as gitignore(5) defines it. */
export interface Pattern {
  readonly negated: boolean
  readonly foldersOnly: boolean
  /** Takes the names that lead from the ignore file's folder to the entry. */
  readonly matches: (names: ReadonlyArray<string>) => boolean
}

const ANY_DEPTH = "**"
type Segment = RegExp | typeof ANY_DEPTH

/** Stars, an escape, a set in brackets, or any other character. */
const TOKEN = /\*+|\\.?|\[[!^]?\]?(?:\[:[a-z]+:\]|\\.|[^\]])*\]?|./gs

const NEVER = "(?!)"

const CLASSES = new Map(
  Object.entries({
    alnum: "0-9A-Za-z",
    alpha: "A-Za-z",
    blank: " \\t",
    cntrl: "\\x00-\\x1f\\x7f",
    digit: "0-9",
    graph: "!-~",
    lower: "a-z",
    print: " -~",
    punct: "!-/:-@\\[-`{-~",
    space: " \\t\\n\\r",
    upper: "A-Z",
    xdigit: "0-9A-Fa-f",
  }),
)

/** `content` has one character per byte, as paths do. */
export const parsePatterns = (content: string, ignoreCase: boolean): Array<Pattern> =>
  content
    .replace(/^\xef\xbb\xbf/, "")
    .split(/\r?\n|\r$/)
    .map(withoutTrailingSpaces)
    .filter((line) => line !== "" && !line.startsWith("#"))
    .map((line) => parsePattern(line, ignoreCase ? "si" : "s"))

const withoutTrailingSpaces = (line: string): string =>
  line.replace(/\\.| +/gs, (text, at: number) => (text[0] === " " && at + text.length === line.length ? "" : text))

const parsePattern = (line: string, flags: string): Pattern => {
  const negated = line.startsWith("!")
  const foldersOnly = line.endsWith("/")
  const glob = line.slice(negated ? 1 : 0, foldersOnly ? -1 : undefined)
  if (!glob.includes("/")) {
    const name = compileName(glob, flags)
    return { negated, foldersOnly, matches: (names) => name.test(names.at(-1) ?? "") }
  }
  const segments = glob
    .replace(/^\//, "")
    // A slash inside brackets separates nothing.
    .replace(TOKEN, (token) => (token === "/" || token === "\\/" ? "\0" : token))
    .split("\0")
    .map((part): Segment => (/^\*{2,}$/.test(part) ? ANY_DEPTH : compileName(part, flags)))
  // `a/**` is what lies inside `a`, and not `a` itself.
  if (segments.at(-1) === ANY_DEPTH) segments.push(compileName("*", flags))
  return { negated, foldersOnly, matches: (names) => matchSegments(segments, names) }
}

/** Only the latest `**` is ever retried, which is enough, and keeps the time quadratic at worst. */
const matchSegments = (segments: ReadonlyArray<Segment>, names: ReadonlyArray<string>): boolean => {
  let next = 0
  let retry: { next: number; at: number } | undefined
  for (let at = 0; at < names.length; ) {
    const segment = segments[next++]
    if (segment === ANY_DEPTH) retry = { next, at }
    else if (segment?.test(names[at] ?? "")) at++
    else if (retry === undefined) return false
    else [next, at] = [retry.next, ++retry.at]
  }
  return next === segments.length
}

const compileName = (glob: string, flags: string): RegExp => {
  const runs = [""]
  for (const [token] of glob.matchAll(TOKEN)) {
    runs.push(token.startsWith("*") ? "" : `${runs.pop()}${compileToken(token)}`)
  }
  // A run between stars takes its first match for good, or `*a*a*a*a*b` could stall the process.
  const source = runs.map((run, n) => (n === 0 ? run : n === runs.length - 1 ? `.*${run}` : `(?=(.*?${run}))\\${n}`))
  return new RegExp(`^${source.join("")}$`, flags)
}

const compileToken = (token: string): string => {
  if (token === "?") return "."
  if (token === "\\") return NEVER
  return token.startsWith("[") ? compileSet(token) : literal(token)
}

const MEMBER = /\[:([a-z]+):\]|(\\.|.)(?:-(\\.|.))?/gs

const compileSet = (token: string): string => {
  const negated = /^\[[!^]/.test(token)
  const body = token.slice(negated ? 2 : 1, -1)
  if (!token.endsWith("]") || body === "") return NEVER
  let members = ""
  for (const [, name, low = "", high = low] of body.matchAll(MEMBER)) {
    if (low === "\\" || high === "\\" || (name !== undefined && !CLASSES.has(name))) return NEVER
    if (name !== undefined) members += CLASSES.get(name)
    else members += literal(low) < literal(high) ? `${literal(low)}-${literal(high)}` : literal(low)
  }
  return `[${negated ? "^" : ""}${members}]`
}

/** Takes a character, with or without a backslash before it. */
const literal = (token: string): string => `\\x${Buffer.from(token.slice(-1), "latin1").toString("hex")}`
