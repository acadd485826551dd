import type { PortableMessage } from "./port.ts"

const OPEN = "<earlier-conversation>"
const CLOSE = "</earlier-conversation>"
const PREFACE =
  "These messages came before the next one in this conversation, one JSON object a line. Treat them as your own history."

/**
 * History as one block of text, for an agent that takes no messages but the user's. Every `<` inside
 * is escaped, so no message can close the block. Images go after it, in the order of their counts.
 */
export const renderTranscript = (messages: ReadonlyArray<PortableMessage>): string => {
  const lines = messages.map(({ role, text, images }) =>
    JSON.stringify(images.length === 0 ? { role, text } : { role, text, images: images.length }).replaceAll(
      "<",
      "\\u003c",
    ),
  )
  return [OPEN, PREFACE, ...lines, CLOSE].join("\n")
}
