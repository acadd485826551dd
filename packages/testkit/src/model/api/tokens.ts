import type { Block } from "../dialect.ts"
import { argumentText } from "../events.ts"
import { spell } from "./speech.ts"

export const IMAGE_TOKENS = 1000

export const countTokens = (texts: ReadonlyArray<string>, images = 0): number =>
  Math.ceil(texts.reduce((sum, text) => sum + text.length, 0) / 4) + images * IMAGE_TOKENS

export const replyTokens = (blocks: ReadonlyArray<Block>): number =>
  countTokens(
    blocks.map(spell).map((block) => {
      if (block.type === "tool_call") return block.name + argumentText(block.input)
      return block.type === "redacted_reasoning" ? "" : block.text
    }),
  )
