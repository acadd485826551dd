import { tokenUsage } from "@heddle/contracts"
import * as Schema from "effect/Schema"
import { maybe } from "../frames.ts"
import type { Charge, ImagePart } from "../port.ts"

/* What OpenAI's two APIs have in common. */

export const Text = maybe(Schema.String)
export const Count = maybe(Schema.Number)

export const InputDetails = maybe(Schema.Struct({ cached_tokens: Count, cache_write_tokens: Count }))
export const OutputDetails = maybe(Schema.Struct({ reasoning_tokens: Count }))

interface Counts {
  readonly input: number | null | undefined
  readonly output: number | null | undefined
  readonly ofInput: Schema.Schema.Type<typeof InputDetails.from> | undefined
  readonly ofOutput: Schema.Schema.Type<typeof OutputDetails.from> | undefined
}

/** The count of input includes both cache counts. */
export const chargeFor = (model: string, { input, output, ofInput, ofOutput }: Counts): Charge => {
  const cacheRead = ofInput?.cached_tokens ?? 0
  const cacheWrite = ofInput?.cache_write_tokens ?? 0
  const reasoning = ofOutput?.reasoning_tokens
  const usage = tokenUsage({ input: (input ?? 0) - cacheRead - cacheWrite, cacheRead, cacheWrite, output, reasoning })
  return { model, usage, cacheWrite1h: 0 }
}

export const dataUrlOf = ({ mimeType, base64 }: ImagePart): string => `data:${mimeType};base64,${base64}`

const OPENAI_HOST = /^https:\/\/([\w-]+\.)*api\.openai\.com(\/|$)/

export const isOpenaiItself = (baseUrl: string): boolean => OPENAI_HOST.test(baseUrl)
