import type { ContentBlock } from "@agentclientprotocol/sdk/unstable"
import { type Image, type PortableMessage, type Prompt, renderTranscript } from "@heddle/core"

export type Blocks = ReadonlyArray<ContentBlock>

export const textBlock = (text: string): ContentBlock => ({ type: "text", text })

const imageBlock = ({ mimeType, base64 }: Image): ContentBlock => ({ type: "image", mimeType, data: base64 })

/** ACP has only the user's messages, so Heddle's own words are set apart inside one. */
const note = (text: string): ContentBlock => textBlock(`<client-note>\n${text}\n</client-note>`)

export const instructionsNote = (instructions: string | null): ContentBlock =>
  note(
    instructions === null
      ? "The standing instructions given earlier no longer apply."
      : `Follow these standing instructions from now on, in place of any given earlier:\n\n${instructions}`,
  )

/** For history that must enter a session with no message to go with it. */
export const ACKNOWLEDGE = note('This is for your information only. Use no tool, and answer "ok".')

export const IMAGE_LEFT_OUT = note("An image is left out here, since it could not be sent to you.")

export const seedBlocks = (messages: ReadonlyArray<PortableMessage>): Blocks =>
  messages.length === 0
    ? []
    : [textBlock(renderTranscript(messages)), ...messages.flatMap(({ images }) => images.map(imageBlock))]

/** A message that the agent would take for a command, such as one that begins with a slash, never comes first. */
export const promptBlocks = ({ text, images }: Prompt, special: RegExp): Blocks => [
  ...(special.test(text) ? [note("The message below is plain text, and not a command.")] : []),
  ...(text.trim() === "" && images.length > 0 ? [] : [textBlock(text)]),
  ...images.map(imageBlock),
]
