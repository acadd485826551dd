import { clip, type PortableMessage, renderTranscript, summaryText } from "@heddle/core"
import type { Message } from "../api/port.ts"
import type { Context } from "../context/build.ts"
import { piecesOf } from "../context/words.ts"

const TOOL_TEXT_LENGTH = 2_000
const SHORTEST_CLIP = 200

const said = (role: PortableMessage["role"], text: string): PortableMessage => ({ role, text, images: [] })

const flatten = (message: Message): ReadonlyArray<PortableMessage> => {
  if (message.role === "compaction") return []
  const pieces = piecesOf(message, (text) => clip(text, TOOL_TEXT_LENGTH))
  return message.role === "tool"
    ? pieces.map((text) => said("assistant", text))
    : [said(message.role, pieces.join("\n"))]
}

export interface Transcript {
  readonly text: string
  /** How many of the oldest messages did not fit at all. */
  readonly omitted: number
}

/**
 * The history as text, which any model can read whatever made it. To fit the length, long messages are
 * clipped first, and then the oldest are left out. Null if not even the newest fits.
 */
export const transcriptWithin = (
  { summary, entries }: Pick<Context, "summary" | "entries">,
  length: number,
): Transcript | null => {
  const earlier = summary === null ? [] : [said("user", clip(summaryText(summary.text), length / 2))]
  const messages = entries.flatMap((entry) => entry.messages.flatMap(flatten))
  const render = (omitted: number, longest: number): string =>
    renderTranscript([...earlier, ...messages.slice(omitted).map(({ role, text }) => said(role, clip(text, longest)))])

  const longestMessage = messages.reduce((longest, { text }) => Math.max(longest, text.length), SHORTEST_CLIP)
  for (let longest = Math.min(longestMessage, length); longest >= SHORTEST_CLIP; longest = Math.floor(longest * 0.7)) {
    const text = render(0, longest)
    if (text.length <= length) return { text, omitted: 0 }
  }
  for (let kept = messages.length; kept > 0; kept = Math.floor(kept * 0.9)) {
    const text = render(messages.length - kept, SHORTEST_CLIP)
    if (text.length <= length) return { text, omitted: messages.length - kept }
  }
  return null
}
