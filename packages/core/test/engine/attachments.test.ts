import { expect, it } from "@effect/vitest"
import * as Either from "effect/Either"
import { acceptAttachments } from "../../src/engine/commands/message.ts"

/** How a file of each type begins. */
const STARTS = [
  ["image/png", "\x89PNG\r\n\x1a\n\0\0\0\rIHDR"],
  ["image/jpeg", "\xff\xd8\xff\xe0\0\x10JFIF"],
  ["image/gif", "GIF87a\x01\0"],
  ["image/gif", "GIF89a\x01\0"],
  ["image/webp", "RIFF\n\0\0\0WEBPVP8L"],
] as const

const refusalOf = (mimeType: string, bytes: string) => {
  const attachments = [{ name: "shot", mimeType, data: btoa(bytes) }]
  const command = { type: "message.dispatch", commandId: "c", threadId: "t", text: "Look", attachments } as const
  return Either.getOrNull(Either.flip(acceptAttachments(command)))
}

it.each(STARTS)("takes an %s only by its own type, and names that type", (type, bytes) => {
  for (const [claimed] of STARTS) {
    if (claimed === type) expect(refusalOf(claimed, bytes)).toBeNull()
    else expect(refusalOf(claimed, bytes)?.message).toContain(`is ${type}, not ${claimed}`)
  }
})

it.each([
  ["image/png", "nope"],
  ["image/png", "\x89PNG"],
  ["image/webp", "RIFF\0\0\0\0WAVEfmt "],
  ["image/jpeg", ""],
])("refuses an %s that holds %j", (type, bytes) => {
  expect(refusalOf(type, bytes)).toMatchObject({ _tag: "InvalidRequest", field: "attachments[0]" })
})
