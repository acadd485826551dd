import { imagesAt, type Prompt } from "@heddle/core"
import { type Line, type Parts, textsIn } from "./lines.ts"

/** Codex gives its own context the user's role, and wraps it in a tag such as `<environment_context>`. */
const INJECTED = /^\s*(# AGENTS\.md instructions|<\/?image\b[^>]*>$)/
const WRAPPED = /^\s*<([a-z]+_[a-z_]+|skill)[ >][\s\S]*?<\/\1>\s*/

/** The user's own words, which may follow such context in the same text. */
const wordsIn = (text: string): string => {
  let rest = INJECTED.test(text) ? "" : text
  while (WRAPPED.test(rest)) rest = rest.replace(WRAPPED, "")
  return rest
}

const promptOf = (texts: ReadonlyArray<string>, parts: Parts): Prompt => ({
  text: texts.join("\n"),
  images: imagesAt(parts.map((part) => part.image_url ?? part.url)),
})

/** A message is often in the file twice: as the `model` got it, and as an `event` for the screen. */
export interface Said extends Prompt {
  readonly role: "user" | "assistant"
  readonly source: "model" | "event"
}

export const saidIn = ({ payload }: Line): Said | null => {
  if (payload.type === "user_message") {
    return { role: "user", source: "event", text: payload.message, images: imagesAt(payload.images ?? []) }
  }
  if (payload.type === "agent_message") return { role: "assistant", source: "event", text: payload.message, images: [] }
  if (payload.type === "item_completed" && payload.item && "content" in payload.item) {
    const { type, content } = payload.item
    return {
      role: type === "UserMessage" ? "user" : "assistant",
      source: "event",
      ...promptOf(textsIn(content), content),
    }
  }
  if (payload.type !== "message") return null
  const { role, content } = payload
  if (role === "assistant") return { role, source: "model", text: textsIn(content).join(""), images: [] }
  const prompt = promptOf(
    textsIn(content).flatMap((text) => wordsIn(text) || []),
    content,
  )
  return role === "user" && (prompt.text !== "" || prompt.images.length > 0)
    ? { role, source: "model", ...prompt }
    : null
}
