import { readdirSync, readFileSync } from "node:fs"
import { join } from "node:path"
import { root } from "../root.ts"

export interface Sample {
  readonly page: string
  /** The page and line, such as `docs/api.md:15`. */
  readonly at: string
  readonly language: string
  readonly code: string
  /** Code that the page takes for granted. */
  readonly given?: string
  /** Why it can only be type-checked. */
  readonly notRun?: string
  /** The `text` block right after it. */
  readonly prints?: string
}

export const SCRIPTS = ["ts", "tsx", "js"]
export const SHELLS = ["sh", "console"]
const KNOWN = [...SCRIPTS, ...SHELLS, "python", "json", "text", ""]

const BLOCK =
  /(?<marks>(?:^ *<!--(?:(?!-->).)*-->\s*?\n)*)^(?<indent> *)(?<fence>```+|~~~+)(?<language>[^\n]*)\n(?<body>.*?)^ *\k<fence> *$/gms

const marksOf = (comments: string, at: string) => {
  const marks: { given?: string; notRun?: string } = {}
  for (const [comment, text] of comments.matchAll(/<!--(.*?)-->/gs)) {
    const [, name, value] = /^(given|not run):\s*(\S.*)$/s.exec(text.trim()) ?? []
    if (name === undefined) throw new Error(`${at}: ${comment} is neither "given: CODE" nor "not run: REASON".`)
    marks[name === "given" ? "given" : "notRun"] = value
  }
  return marks
}

/** Every fenced block of a page. A block that the tests would not know how to check is an error. */
export const parseSamples = (page: string, markdown: string): ReadonlyArray<Sample> => {
  const blocks = [...markdown.matchAll(BLOCK)]
  return blocks.map((block, index) => {
    const { marks, indent, language, body } = block.groups
    const at = `${page}:${markdown.slice(0, block.index + marks.length).split("\n").length}`
    if (!KNOWN.includes(language)) throw new Error(`${at}: no test runs "${language}". Use one of ${KNOWN.join(" ")}`)
    if (marks !== "" && !SCRIPTS.includes(language)) throw new Error(`${at}: only ${SCRIPTS.join(", ")} take marks.`)
    if (/@ts-(nocheck|ignore)/.test(marks + body)) throw new Error(`${at}: a sample may not turn the type check off.`)
    const next = blocks[index + 1]
    const adjoins = next !== undefined && markdown.slice(block.index + block[0].length, next.index).trim() === ""
    const prints = adjoins && next.groups.language === "text" ? next.groups.body : undefined
    return { page, at, language, code: body.replace(new RegExp(`^${indent}`, "gm"), ""), prints, ...marksOf(marks, at) }
  })
}

export const pages = () => [
  "README.md",
  ...readdirSync(join(root, "docs"), { recursive: true })
    .filter((name) => name.endsWith(".md"))
    .map((name) => `docs/${name}`),
]

/** A page without its fenced blocks. */
export const proseOf = (markdown: string) => markdown.replace(BLOCK, "")

export const allSamples = () => pages().flatMap((page) => parseSamples(page, readFileSync(join(root, page), "utf8")))

export const sourceOf = ({ given, code }: Sample) => (given === undefined ? code : `${given}\n${code}`)
