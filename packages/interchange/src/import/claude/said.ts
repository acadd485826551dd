import type { Prompt } from "@heddle/core"
import { type Block, blocksOf, type Line, textIn } from "./lines.ts"

/** Much that has the user's role is not the user's words. */
export type Said =
  | { readonly type: "prompt" | "command"; readonly prompt: Prompt }
  /** `prompt` is what the user added to the results, such as a remark on an approval. */
  | { readonly type: "results"; readonly prompt: Prompt | null }
  | { readonly type: "summary" | "shell" | "command_output"; readonly text: string }
  | { readonly type: "context" | "interruption" | "notification" }

const ADDED_TAGS = ["system-reminder", "ide_opened_file", "ide_selection", "local-command-caveat"]
const INTERRUPTION = /^\[Request interrupted by user[^\]]*\]$/

/** Claude Code adds its own context before the user's words, or on lines of its own after them. */
const withoutAdded = (whole: string): string => {
  let text = whole
  for (let before = ""; before !== text; ) {
    before = text
    for (const tag of ADDED_TAGS) {
      const [open, close] = [`<${tag}>`, `</${tag}>`]
      const end = text.trimStart().startsWith(open) ? text.indexOf(close) : -1
      if (end !== -1) text = text.slice(end + close.length).trimStart()
      const start = text.trimEnd().endsWith(close) ? text.lastIndexOf(`\n${open}`) : -1
      if (start !== -1 && text.indexOf(close, start) === text.lastIndexOf(close)) text = text.slice(0, start).trimEnd()
    }
  }
  return text
}

const tagged = (text: string, tag: string): string => new RegExp(`<${tag}>(.*?)</${tag}>`, "s").exec(text)?.[1] ?? ""

export const promptIn = (blocks: ReadonlyArray<Block>): Prompt => ({
  text: blocks.flatMap((block) => (block.type === "text" && withoutAdded(block.text)) || []).join("\n"),
  images: blocks.flatMap((block) =>
    block.type === "image" ? [{ mimeType: block.source.media_type, base64: block.source.data }] : [],
  ),
})

export const saidIn = (line: Line): Said => {
  const blocks = blocksOf(line)
  if (line.isCompactSummary) return { type: "summary", text: textIn(blocks) }
  const prompt = promptIn(blocks)
  const { text, images } = prompt
  const isEmpty = line.isMeta || (text === "" && images.length === 0)
  if (blocks.some(({ type }) => type === "tool_result")) {
    return { type: "results", prompt: isEmpty || INTERRUPTION.test(text) ? null : prompt }
  }
  if (text.startsWith("<task-notification>")) return { type: "notification" }
  if (isEmpty) {
    const attached = line.isMeta ? undefined : blocks.find((block) => block.type === "other")
    return attached ? { type: "prompt", prompt: { text: `[${attached.kind}]`, images } } : { type: "context" }
  }
  if (INTERRUPTION.test(text)) return { type: "interruption" }
  if (/^<local-command-std(out|err)>/.test(text)) {
    return { type: "command_output", text: tagged(text, "local-command-stdout") + tagged(text, "local-command-stderr") }
  }
  if (text.startsWith("<bash-input>")) return { type: "shell", text: `$ ${tagged(text, "bash-input")}` }
  if (text.startsWith("<bash-stdout>")) {
    return { type: "shell", text: tagged(text, "bash-stdout") + tagged(text, "bash-stderr") }
  }
  if (!/^<command-(name|message)>/.test(text)) return { type: "prompt", prompt }
  const typed = `${tagged(text, "command-name")} ${tagged(text, "command-args")}`.trim()
  return { type: "command", prompt: { text: typed, images } }
}
