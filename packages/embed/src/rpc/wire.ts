import { HeddleError, jsonGauge, LIMITS, MalformedJson, type RequestTooLarge, tooLarge } from "@heddle/contracts"
import * as Either from "effect/Either"
import * as Schema from "effect/Schema"

const utf8 = new TextDecoder("utf-8", { fatal: true })

const parse = (request: Uint8Array | string): Either.Either<unknown, MalformedJson> => {
  let text: string
  try {
    text = typeof request === "string" ? request : utf8.decode(request)
  } catch {
    return Either.left(new MalformedJson({ message: "The request is not valid UTF-8. Send JSON encoded as UTF-8." }))
  }
  try {
    return Either.right(text.trim() === "" ? {} : JSON.parse(text))
  } catch (error) {
    const reason = error instanceof Error ? error.message : String(error)
    return Either.left(new MalformedJson({ message: `The request is not valid JSON: ${reason}` }))
  }
}

/** Only what is too costly to parse. The exact check comes later, where its refusal can answer the one request. */
const parseable = { bytes: LIMITS.requestBytes, values: 3 * LIMITS.requestValues, depth: Number.POSITIVE_INFINITY }

/** Nothing at all stands for `{}`. */
export const parseRequest = (request: Uint8Array | string): Either.Either<unknown, MalformedJson | RequestTooLarge> => {
  if (request.length > LIMITS.requestBytes) return Either.left(tooLarge("requestBytes"))
  // Every value takes a character, so a short request, such as the `Ack` of each delta, need not be counted.
  if (request.length <= parseable.values) return parse(request)
  const excess = jsonGauge(parseable)(typeof request === "string" ? Buffer.from(request) : request)
  if (excess === undefined) return parse(request)
  return Either.left(tooLarge(excess === "bytes" ? "requestBytes" : "requestValues"))
}

export const encodeError = Schema.encodeSync(HeddleError)
