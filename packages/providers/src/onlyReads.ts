const QUOTED = /'([^']*)'|"((?:[^"`$\\]|\\.)*)"/gs
const TOKEN = new RegExp(
  String.raw` *(?:(&&|\|\||[|;])|2>(?:/dev/null|&1)(?![^ ;|&])|((?:${QUOTED.source}|[\w@%+=:,./~^*?[\]\x80-\uffff-])+)) *`,
  "gys",
)

interface Word {
  readonly text: string
  readonly isGlob: boolean
}

const wordOf = (typed: string): Word => ({
  text: typed.replace(QUOTED, (_, single?: string, double = "") => single ?? double.replace(/\\([$`"\\])/g, "$1")),
  isGlob: /[*?[]/.test(typed.replace(QUOTED, "")),
})

/** The words of each command in a list or pipeline. Null if there is any other syntax, such as a redirection or a `$`. */
const commandsIn = (line: string): ReadonlyArray<ReadonlyArray<Word>> | null => {
  const commands: Array<Array<Word>> = [[]]
  let length = 0
  for (const [token, operator, word] of line.matchAll(TOKEN)) {
    length += token.length
    if (operator !== undefined) commands.push([])
    if (word !== undefined) commands.at(-1)?.push(wordOf(word))
  }
  return length === line.length ? commands : null
}

const HARMLESS = new Set(["cat", "cd", "grep", "head", "ls", "nl", "pwd", "tail", "wc"])
const GIT_READERS = new Set(["blame", "diff", "grep", "log", "ls-files", "show", "status"])
const SHELL = /^(\/usr)?(\/bin\/)?(ba|z|da)?sh$/
const WRITING_OPTION = /^(--(out|op|ext|pre|hostname)|-(delete|exec|ok|fprint|fls)|-\w*O)/

/** A glob can turn into an option too, given a file of that name. */
const mayWrite = ({ text, isGlob }: Word): boolean => WRITING_OPTION.test(text) || (isGlob && /^[-*?[]/.test(text))

const reads = (words: ReadonlyArray<Word>): boolean => {
  const [program = "", first = "", second = "", ...rest] = words.map(({ text }) => text)
  if (HARMLESS.has(program)) return true
  if (SHELL.test(program)) return /^-l?c$/.test(first) && rest.length === 0 && !words[2]?.isGlob && onlyReads(second)
  if (words.some(mayWrite)) return false
  if (program === "git") return GIT_READERS.has(first)
  if (program === "sed") return first === "-n" && /^\d+(,\d+)?p$/.test(second) && !rest.some((word) => word[0] === "-")
  return program === "find" || program === "rg"
}

/** Whether a shell command is plainly one that only reads. What it cannot tell counts as writing. */
export const onlyReads = (line: string): boolean => commandsIn(line)?.every(reads) === true
