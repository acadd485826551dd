import type { IncomingMessage } from "node:http"
import { LIMITS, type LimitReached, type RequestTooLarge, tooLarge } from "@heddle/contracts"
import * as Effect from "effect/Effect"
import type { Claim } from "./room.ts"

/** The rest of a refused body is read and dropped: a client that is cut off while sending never sees the answer. */
export const readBody = (
  request: IncomingMessage,
  claim: Claim,
): Effect.Effect<Uint8Array, RequestTooLarge | LimitReached> =>
  Effect.async((resume) => {
    const refusalOf = (bytes: number) => (bytes > LIMITS.requestBytes ? tooLarge("requestBytes") : claim.raise(bytes))
    const early = refusalOf(Number(request.headers["content-length"] ?? 0))
    if (early !== undefined) return resume(Effect.fail(early))

    const chunks: Array<Buffer> = []
    let size = 0
    const stop = () => void request.off("data", collect).off("end", finish)
    const finish = () => resume(Effect.succeed(Buffer.concat(chunks.splice(0))))
    const collect = (chunk: Buffer) => {
      chunks.push(chunk)
      size += chunk.length
      const refusal = refusalOf(size)
      if (refusal === undefined) return
      stop()
      chunks.length = 0
      resume(Effect.fail(refusal))
    }
    request.on("data", collect).on("end", finish)
    return Effect.sync(stop)
  })
