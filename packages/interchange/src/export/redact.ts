import type { JsonObject } from "@heddle/contracts"
import { clip } from "@heddle/core"
import * as Predicate from "effect/Predicate"

/** The longest that the note in a cut text can be. */
const NOTE_LENGTH = 48

const IMAGE_URL = /data:(image\/[\w.+-]{1,40});base64,[A-Za-z0-9+/]+={0,2}/g
/** By the first bytes of PNG, JPEG, GIF and WebP, as in a content block that a tool printed. */
const BARE_IMAGE = /(?<![A-Za-z0-9+/])(?:iVBORw0KGgo|\/9j\/|R0lGOD|UklGR)[A-Za-z0-9+/]{64}[A-Za-z0-9+/]*={0,2}/g
/** A long output was cut before it came here, so the end of an image can stand after the note of that cut. */
const IMAGE_END = /( redacted\]\n\[\u2026 \d+ characters left out \u2026\]\n)[A-Za-z0-9+/]{64}[A-Za-z0-9+/]*={0,2}/g

export const imageNote = (mimeType: string): string => `[${mimeType} redacted]`

/** With its note, a cut text is within the limit, so cutting it again changes nothing. */
export const toolText = (text: string, limit: number): string => {
  const plain = text
    .replace(IMAGE_URL, (_, mimeType: string) => imageNote(mimeType))
    .replace(BARE_IMAGE, imageNote("image"))
    .replace(IMAGE_END, "$1")
  return plain.length <= limit ? plain : clip(plain, limit - NOTE_LENGTH)
}

/** Keeps the shape of a call's input, and cuts each string in it. */
export const toolInput = (value: unknown, limit: number): unknown => {
  if (Predicate.isString(value)) return toolText(value, limit)
  if (Array.isArray(value)) return value.map((element) => toolInput(element, limit))
  return Predicate.isRecord(value) ? toolArguments(value, limit) : value
}

export const toolArguments = (input: JsonObject, limit: number): JsonObject =>
  Object.fromEntries(Object.entries(input).map(([key, value]) => [key, toolInput(value, limit)]))
