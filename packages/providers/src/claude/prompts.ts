import { type Image, type PortableMessage, type Prompt, ProviderFailed, renderTranscript } from "@heddle/core"
import * as Either from "effect/Either"
import * as Schema from "effect/Schema"
import { type Content, ImageType } from "./frames.ts"

const isImageType = Schema.is(ImageType)

const imageBlocks = (images: ReadonlyArray<Image>): Content =>
  images.flatMap(({ mimeType, base64 }) =>
    isImageType(mimeType) ? [{ type: "image", source: { type: "base64", media_type: mimeType, data: base64 } }] : [],
  )

/** An image that Claude cannot read is left out here, or one old attachment would fail every later run. */
export const seedContent = (messages: ReadonlyArray<PortableMessage>): Content => {
  if (messages.length === 0) return []
  const readable = messages.map((message) => ({
    ...message,
    images: message.images.filter(({ mimeType }) => isImageType(mimeType)),
  }))
  return [{ type: "text", text: renderTranscript(readable) }, ...readable.flatMap(({ images }) => imageBlocks(images))]
}

export const promptContent = ({ text, images }: Prompt): Either.Either<Content, ProviderFailed> => {
  const unreadable = images.find(({ mimeType }) => !isImageType(mimeType))
  if (unreadable !== undefined) {
    const message = `Claude cannot read ${unreadable.mimeType}. Attach one of ${ImageType.literals.join(", ")}.`
    return Either.left(new ProviderFailed({ message }))
  }
  // The API refuses a text block that is blank.
  const words: Content = text.trim() === "" && images.length > 0 ? [] : [{ type: "text", text }]
  return Either.right([...imageBlocks(images), ...words])
}

/**
 * Whether Claude Code could take any of this for a slash command or an `@path`. Only then is it sent
 * verbatim, which also costs that turn Claude Code's reminders, such as the one about changed files.
 */
export const needsVerbatim = (content: Content): boolean =>
  content.some((block) => block.type === "text" && /^\s*\/|@/.test(block.text))
